/** Removes what gpufleet keeps on servers. */
@org.jspecify.annotations.NullMarked
package gpufleet.cleanup;
