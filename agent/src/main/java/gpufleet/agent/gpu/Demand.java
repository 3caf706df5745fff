package gpufleet.agent.gpu;

import java.time.Duration;
import java.util.Set;

/**
 * What a unit needs while it runs.
 *
 * @param gpus how many cards, or {@code Suite.ALL_GPUS}
 * @param memory bytes on each, or 0 for whole cards
 * @param exclusive whether nothing may run beside it
 * @param locks units that share one never run together
 */
public record Demand(int gpus, long memory, boolean exclusive, Set<String> locks, Duration limit) {
    public Demand withMemory(long bytes) {
        return new Demand(gpus, bytes, exclusive, locks, limit);
    }
}
