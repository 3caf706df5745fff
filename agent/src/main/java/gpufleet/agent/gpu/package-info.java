/** Reads what the vendors' tools say of a server's GPUs, and allocates them. Starts no process. */
@NullMarked
package gpufleet.agent.gpu;

import org.jspecify.annotations.NullMarked;
