package gpufleet.agent.protocol;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What earlier runs showed of one suite on one backend. Only the units that matter are named.
 *
 * @param tests how many it had
 * @param startup the seconds that a process takes beyond its tests
 * @param usual the seconds of a test in a unit that is not named
 * @param buckets the milliseconds of the units that are not named, summed by {@link Split#bucket}; empty if they are few
 */
@StoredNames("tests startup usual units buckets")
public record Costs(int tests, double startup, double usual, Map<String, Cost> units, List<Long> buckets) {
    public Costs {
        buckets = Objects.requireNonNullElse(buckets, List.of());
    }

    public Costs(int tests, double startup, double usual, Map<String, Cost> units) {
        this(tests, startup, usual, units, List.of());
    }

    /** Frameworks round a quick test's time to nothing, but a thousand of them take seconds. */
    public static final double LEAST_SECONDS = 0.002;

    /**
     * @param tests how many it had; an open unit counts as one
     * @param each the seconds of a test that is not among the {@code slow}
     */
    @StoredNames("tests each slow gpuMemory")
    public record Cost(
            int tests,
            double each,
            Map<String, Double> slow,
            @Nullable Long gpuMemory) {
        public double seconds() {
            double seconds = each * (tests - slow.size());
            for (double test : slow.values()) {
                seconds += test;
            }
            return seconds;
        }
    }

    public double seconds(String unit, String test) {
        Cost cost = units.get(unit);
        return Math.max(LEAST_SECONDS, cost == null ? usual : cost.slow().getOrDefault(test, cost.each()));
    }

    public @Nullable Long gpuMemory(String unit) {
        Cost cost = units.get(unit);
        return cost == null ? null : cost.gpuMemory();
    }
}
