/** Calls Slurm's commands from a login node. */
@NullMarked
package gpufleet.agent.slurm;

import org.jspecify.annotations.NullMarked;
