/** Starts, reads and stops jobs through Slurm. */
@NullMarked
package gpufleet.launch.slurm;

import org.jspecify.annotations.NullMarked;
