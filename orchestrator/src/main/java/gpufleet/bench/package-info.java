/** Compares the speed of two commits. */
@org.jspecify.annotations.NullMarked
package gpufleet.bench;
