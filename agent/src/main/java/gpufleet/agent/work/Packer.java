package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.protocol.Bins;
import gpufleet.agent.protocol.Costs;
import gpufleet.agent.runner.Batch;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Shapes a suite's work by what it cost before, so that neither start-up nor one long unit sets the run's length: long
 * units are cut, short ones share a process, and the longest goes first.
 *
 * @param jobs most units at once
 */
record Packer(Hardware hardware, int jobs, boolean batch, boolean split) {
    /** One process's tests go into one argument or script, which Linux limits to 128 KiB. */
    static final int LONGEST_BATCH = 60_000;

    private static final int LEAST_WEIGHT = 24;

    /** Results are recorded when their process ends, so it is no longer than start-up makes worthwhile. */
    private static final double STARTS_A_PROCESS = 20;

    private static final double SHORTEST_PROCESS = 2;
    private static final double SHORTEST_CUT = 0.5;

    /** Sampling can miss a peak. */
    private static final double HEADROOM = 1.2;

    /** A quick unit can be caught before its CUDA context, which alone takes about this, is complete. */
    private static final long LEAST_SHARE = 600L << 20;

    /** How long a process should be, at most. */
    static double idealSeconds(double startup) {
        return Math.max(SHORTEST_PROCESS, STARTS_A_PROCESS * startup);
    }

    /** What it counts towards {@link #LONGEST_BATCH}. */
    static int weight(Work work) {
        int weight = 0;
        for (String test : work.batch().tests()) {
            weight += Math.max(LEAST_WEIGHT, test.length() + 1);
        }
        return weight;
    }

    /** @param auto whether each unit's share of a card goes by its past peak */
    Backlog backlog(List<Work> work, @Nullable Costs costs, boolean auto) {
        if (costs == null) {
            return batch ? new Backlog(work, this) : new Backlog(work);
        }
        return new Backlog(pack(work, costs, auto));
    }

    List<Work> pack(List<Work> work, Costs costs, boolean auto) {
        long largest = !auto
                ? 0
                : costs.units().values().stream()
                        .mapToLong(cost -> Objects.requireNonNullElse(cost.gpuMemory(), 0L))
                        .max()
                        .orElse(0);
        List<Work> costed = new ArrayList<>();
        for (Work each : work) {
            long memory = auto
                    ? share(each, Objects.requireNonNullElse(costs.gpuMemory(each.unit()), largest))
                    : each.demand().memory();
            costed.add(each.costing(seconds(each.unit(), each.batch().names(), costs), memory));
        }
        List<Work> packed = batch || split ? regroup(costed, costs) : costed;
        packed.sort((one, other) -> Double.compare(other.seconds(), one.seconds()));
        return packed;
    }

    /** 0, for whole cards, if the peak is unknown or too large for any share. */
    private long share(Work work, long peak) {
        long bytes = peak == 0 ? 0 : Math.max(LEAST_SHARE, (long) (peak * HEADROOM));
        return hardware.lanes(work.demand().withMemory(bytes), 1) > 0 ? bytes : 0;
    }

    private List<Work> regroup(List<Work> work, Costs costs) {
        long heavy = heavy(work);
        List<Work> packed = new ArrayList<>();
        Map<Demand, List<Work>> alike = new LinkedHashMap<>();
        for (Work each : work) {
            if (each.mergeable() && each.demand().memory() <= heavy) {
                alike.computeIfAbsent(
                                each.demand()
                                        .withMemory(Long.signum(each.demand().memory())),
                                key -> new ArrayList<>())
                        .add(each);
            } else {
                packed.add(each);
            }
        }
        double all = total(work);
        alike.forEach((kind, group) -> {
            long memory = group.stream()
                    .mapToLong(each -> each.demand().memory())
                    .max()
                    .orElse(0);
            int lanes = Math.max(1, hardware.lanes(kind.withMemory(memory), jobs));
            double fair = all / lanes;
            // A piece that shares its process costs no start of its own.
            double longest = batch ? fair / 3 : Math.max(fair / 2, 2 * costs.startup());
            List<Work> pieces = new ArrayList<>();
            for (Work each : group) {
                boolean cut = split && lanes > 1 && each.seconds() > Math.max(SHORTEST_CUT, longest);
                pieces.addAll(cut ? cut(each, longest / 2, costs) : List.of(each));
            }
            packed.addAll(batch ? merge(pieces, fair, idealSeconds(costs.startup())) : pieces);
        });
        return packed;
    }

    /** Above this, a unit keeps a process to itself: it would make the others' as hard to place, and hide their own peaks. */
    private long heavy(List<Work> work) {
        long[] needs =
                work.stream().mapToLong(each -> each.demand().memory()).sorted().toArray();
        if (needs.length == 0 || needs[0] == needs[needs.length - 1]) {
            return Long.MAX_VALUE;
        }
        long capacity = hardware.devices().stream().mapToLong(Device::memory).sum();
        return Math.max(2 * needs[needs.length / 2], capacity / jobs);
    }

    /** Into runs of neighbours, which keeps their order and most of their fixtures together. */
    private static List<Work> cut(Work whole, double seconds, Costs costs) {
        List<Work> pieces = new ArrayList<>();
        List<String> tests = whole.batch().tests();
        double sum = 0;
        for (int from = 0, next = 0; next < tests.size(); next++) {
            sum += costs.seconds(whole.unit(), tests.get(next));
            if (next + 1 == tests.size() || sum + costs.seconds(whole.unit(), tests.get(next + 1)) > seconds) {
                Batch piece = new Batch(whole.batch().name(), tests.subList(from, next + 1), List.of(), List.of());
                pieces.add(whole.with(piece).costing(sum, whole.demand().memory()));
                from = next + 1;
                sum = 0;
            }
        }
        return pieces;
    }

    /** @param fair each lane's share of the suite's time */
    private static List<Work> merge(List<Work> pieces, double fair, double ideal) {
        double target = fair / Math.max(1, Math.round(fair / ideal));
        List<Work> merged = new ArrayList<>(
                pieces.stream().filter(piece -> piece.seconds() >= target).toList());
        List<Work> small =
                pieces.stream().filter(piece -> piece.seconds() < target).toList();
        // With one process a lane, one more would cost a whole start at the end.
        long count = target == fair
                ? Math.round(total(pieces) / fair) - merged.size()
                : (long) Math.ceil(total(small) / target);
        Bins bins = new Bins((int) Math.max(1, Math.min(count, small.size())));
        int[] binOf = bins.fill(small.stream().mapToDouble(Work::seconds).toArray());
        Map<Integer, List<Work>> filled = new TreeMap<>();
        for (int i = 0; i < binOf.length; i++) {
            filled.computeIfAbsent(binOf[i], key -> new ArrayList<>()).add(small.get(i));
        }
        filled.values().forEach(bin -> mergeWithinLimit(bin, merged));
        return merged;
    }

    private static void mergeWithinLimit(List<Work> bin, List<Work> merged) {
        int weight = 0;
        int from = 0;
        for (int next = 0; next < bin.size(); next++) {
            weight += weight(bin.get(next));
            if (next + 1 == bin.size() || weight + weight(bin.get(next + 1)) > LONGEST_BATCH) {
                merged.add(Work.merged(bin.subList(from, next + 1)));
                from = next + 1;
                weight = 0;
            }
        }
    }

    private static double seconds(String unit, List<String> tests, Costs costs) {
        double seconds = 0;
        for (String test : tests) {
            seconds += costs.seconds(unit, test);
        }
        return seconds;
    }

    private static double total(List<Work> work) {
        return work.stream().mapToDouble(Work::seconds).sum();
    }
}
