/** The agent's entry point. */
@NullMarked
package gpufleet.agent;

import org.jspecify.annotations.NullMarked;
