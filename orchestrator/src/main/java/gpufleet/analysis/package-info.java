/** Compares a run with earlier ones, and groups its failures. */
@org.jspecify.annotations.NullMarked
package gpufleet.analysis;
