/** Opens connections, and sends the scripts, the agent and Java that a job needs. */
@org.jspecify.annotations.NullMarked
package gpufleet.remote;
