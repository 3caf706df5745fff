/** Starts, reads and stops jobs through Slurm. */
@org.jspecify.annotations.NullMarked
package gpufleet.launch.slurm;
