/** Detects a backend's hardware, and watches its GPUs while tests run. */
@NullMarked
package gpufleet.agent.monitor;

import org.jspecify.annotations.NullMarked;
