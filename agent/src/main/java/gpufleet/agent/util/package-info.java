/** Quoting, hashing and other helpers that the agent and the controller share. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.util;
