/** Opens connections, and sends the scripts, the agent and Java that a job needs. */
@NullMarked
package gpufleet.remote;

import org.jspecify.annotations.NullMarked;
