/** The commands. Each parses its options, calls the application and prints. */
@NullMarked
package gpufleet.cli;

import org.jspecify.annotations.NullMarked;
