/** The agent's entry point. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent;
