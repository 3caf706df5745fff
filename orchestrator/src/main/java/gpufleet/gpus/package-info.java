/** Shows who uses the fleet's GPUs. */
@org.jspecify.annotations.NullMarked
package gpufleet.gpus;
