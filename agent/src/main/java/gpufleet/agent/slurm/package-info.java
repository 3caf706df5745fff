/** Calls Slurm's commands from a login node. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.slurm;
