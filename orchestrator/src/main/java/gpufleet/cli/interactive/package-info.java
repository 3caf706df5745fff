/** The commands at which a person stays while they run. */
@org.jspecify.annotations.NullMarked
package gpufleet.cli.interactive;
