/** Quoting, hashing and other helpers that the agent and the controller share. */
@NullMarked
package gpufleet.agent.util;

import org.jspecify.annotations.NullMarked;
