/** What the commands share: their option groups, the console and the log. */
@org.jspecify.annotations.NullMarked
package gpufleet.cli.options;
