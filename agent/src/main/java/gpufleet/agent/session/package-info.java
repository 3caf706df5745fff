/** Holds a checkout and GPUs for a command that a person runs. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.session;
