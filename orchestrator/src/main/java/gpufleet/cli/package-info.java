/** The commands and their options. */
@NullMarked
package gpufleet.cli;

import org.jspecify.annotations.NullMarked;
