package gpufleet.agent.gpu;

import java.time.Duration;
import java.util.HashSet;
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
    private static final String MEASURED = "\0measured ";

    public Demand withMemory(long bytes) {
        return isMeasured() ? this : new Demand(gpus, bytes, exclusive, locks, limit);
    }

    /** For a test whose figures count: whole cards or, with none, the whole job. A lock of its own keeps it out of any shared process. */
    public Demand measuring(String test, boolean onCards) {
        Set<String> more = new HashSet<>(locks);
        more.add(MEASURED + test);
        return new Demand(gpus, 0, exclusive || !onCards || gpus == 0, more, limit);
    }

    private boolean isMeasured() {
        return !locks.isEmpty() && locks.stream().anyMatch(lock -> lock.startsWith(MEASURED));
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
