/** Reads what the vendors' tools say of a server's devices. Starts no process. */
@NullMarked
package gpufleet.agent.gpu;

import org.jspecify.annotations.NullMarked;
