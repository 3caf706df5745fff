package gpufleet.agent.gpu;

import java.time.Duration;
import java.util.Set;

/**
 * What a unit needs while it runs.
 *
 * @param gpus how many cards, or {@code Suite.ALL_GPUS}
 * @param exclusive whether nothing may run beside it
 * @param locks units that share one never run together
 */
public record Demand(int gpus, boolean exclusive, Set<String> locks, Duration limit) {}
