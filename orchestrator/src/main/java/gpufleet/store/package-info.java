/** The records in .gpufleet, beside the configuration. */
@org.jspecify.annotations.NullMarked
package gpufleet.store;
