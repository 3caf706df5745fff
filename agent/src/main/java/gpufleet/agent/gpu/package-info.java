/** Reads what the vendors' tools say of a server's GPUs, and allocates them. Starts no process. */
@org.jspecify.annotations.NullMarked
package gpufleet.agent.gpu;
