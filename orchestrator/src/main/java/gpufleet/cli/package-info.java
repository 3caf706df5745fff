/** The commands. Each parses its options, calls the application and prints. */
@org.jspecify.annotations.NullMarked
package gpufleet.cli;
