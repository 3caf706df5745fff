/** What the commands share: their option groups, the console and the log. */
@NullMarked
package gpufleet.cli.options;

import org.jspecify.annotations.NullMarked;
