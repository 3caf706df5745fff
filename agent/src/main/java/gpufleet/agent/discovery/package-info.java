/** Lists a suite's tests and selects those that this server runs. */
@NullMarked
package gpufleet.agent.discovery;

import org.jspecify.annotations.NullMarked;
