/** Learns how long tests take, and estimates when a run will end. */
@org.jspecify.annotations.NullMarked
package gpufleet.timing;
