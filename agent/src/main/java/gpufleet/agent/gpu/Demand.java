package gpufleet.agent.gpu;

import java.time.Duration;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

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

    /** Spelt out, since the generated ones take a short job a tenth of its time to link. */
    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof Demand that
                && gpus == that.gpus
                && memory == that.memory
                && exclusive == that.exclusive
                && locks.equals(that.locks)
                && limit.equals(that.limit);
    }

    @Override
    public int hashCode() {
        return Objects.hash(gpus, memory, exclusive, locks, limit);
    }
}
