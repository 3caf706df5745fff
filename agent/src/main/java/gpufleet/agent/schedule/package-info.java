/** Packs tests into batches, and starts each when its GPUs are free. */
@NullMarked
package gpufleet.agent.schedule;

import org.jspecify.annotations.NullMarked;
