package gpufleet.agent.schedule;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.util.BinPacker;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Shapes a suite's work by what it cost before, so that neither start-up nor one long unit sets the run's length: long
 * units are split, short ones share a process, and the longest goes first. What runs one at a time keeps its declared order.
 *
 * @param jobs most units at once
 */
public record BatchPlanner(GpuInventory inventory, int jobs, boolean batch, boolean split) {
    /** One process's tests go into one argument or script, which Linux limits to 128 KiB. */
    static final int MAX_ARGUMENT_LENGTH = 60_000;

    private static final int MIN_NAME_LENGTH = 24;

    /** Results are recorded when their process ends, so it is no longer than start-up makes worthwhile. */
    private static final double STARTUPS_PER_PROCESS = 20;

    private static final double MIN_PROCESS_SECONDS = 2;
    private static final double MIN_SECONDS_TO_SPLIT = 0.5;

    /** What a test is taken to last before any has run. */
    static final double GUESSED_SECONDS = 1;

    /** Work of up to so many start-ups a slot gains less from a second process than that costs. */
    static final double STARTUPS_IN_ONE_WAVE = 10;

    /** How long a process should be, at most. */
    static double idealSeconds(double startup) {
        return Math.max(MIN_PROCESS_SECONDS, STARTUPS_PER_PROCESS * startup);
    }

    /** What it counts towards {@link #MAX_ARGUMENT_LENGTH}. */
    static int argumentLength(WorkItem work) {
        int argumentLength = 0;
        for (String test : work.batch().tests()) {
            argumentLength += Math.max(MIN_NAME_LENGTH, test.length() + 1);
        }
        return argumentLength;
    }

    /**
     * Without timings nothing is split, so that each unit has been seen whole once.
     *
     * @param auto whether each unit's share of a GPU goes by its past peak
     * @param startup a guess at a process's start-up, for want of timings
     */
    public WorkQueue queue(List<WorkItem> work, @Nullable SuiteTimings timings, boolean auto, double startup) {
        if (timings != null) {
            return new WorkQueue(plan(work, timings, auto));
        }
        long share = auto ? GpuShares.guess(inventory, Math.min(jobs, work.size())) : 0;
        List<WorkItem> shared = work.stream()
                .map(each -> auto ? each.withEstimate(0, GpuShares.fitting(inventory, each, share)) : each)
                .toList();
        int slots =
                shared.isEmpty() ? 1 : Math.max(1, inventory.slots(shared.get(0).request(), jobs));
        double seconds =
                GUESSED_SECONDS * shared.stream().mapToInt(WorkItem::size).sum();
        if (batch && seconds / slots <= STARTUPS_IN_ONE_WAVE * startup) {
            return new WorkQueue(new BatchPlanner(inventory, jobs, true, false)
                    .plan(shared, new SuiteTimings(0, startup, GUESSED_SECONDS, Map.of()), false));
        }
        return new WorkQueue(shared, this, auto, startup);
    }

    List<WorkItem> plan(List<WorkItem> work, SuiteTimings timings, boolean auto) {
        long largest = !auto
                ? 0
                : timings.units().values().stream()
                        .mapToLong(timing -> Objects.requireNonNullElse(timing.gpuMemory(), 0L))
                        .max()
                        .orElse(0);
        List<WorkItem> estimated = new ArrayList<>();
        for (WorkItem each : work) {
            long memory = auto
                    ? memoryReservation(each, timings.gpuMemory(each.unit()), largest)
                    : each.request().memory();
            estimated.add(each.withEstimate(seconds(each.unit(), each.batch().names(), timings), memory));
        }
        if (jobs == 1) {
            return batch ? mergeNeighbours(estimated, idealSeconds(timings.startup())) : estimated;
        }
        List<WorkItem> packed = batch || split ? regroup(estimated, timings) : estimated;
        packed.sort((one, other) -> Double.compare(other.seconds(), one.seconds()));
        return packed;
    }

    /** Where the driver does not say whose memory is whose, only units that had a GPU alone were ever measured. */
    private long memoryReservation(WorkItem work, @Nullable Long peak, long largest) {
        long guess = GpuShares.guess(inventory, jobs);
        return GpuShares.fitting(
                inventory,
                work,
                peak != null
                        ? GpuShares.forPeak(peak)
                        : largest == 0 ? guess : Math.min(guess, GpuShares.forPeak(largest)));
    }

    private List<WorkItem> regroup(List<WorkItem> work, SuiteTimings timings) {
        long maxMemoryToBatch = maxMemoryToBatch(work);
        List<WorkItem> packed = new ArrayList<>();
        Map<ResourceRequest, List<WorkItem>> alike = new LinkedHashMap<>();
        for (WorkItem each : work) {
            if (each.mergeable() && each.request().memory() <= maxMemoryToBatch) {
                alike.computeIfAbsent(kind(each), key -> new ArrayList<>()).add(each);
            } else {
                packed.add(each);
            }
        }
        double all = total(work);
        alike.forEach((kind, group) -> {
            long memory = group.stream()
                    .mapToLong(each -> each.request().memory())
                    .max()
                    .orElse(0);
            int slots = Math.max(1, inventory.slots(kind.withMemory(memory), jobs));
            double fair = all / slots;
            // A piece that shares its process costs no start of its own.
            double longest = batch ? fair / 3 : Math.max(fair / 2, 2 * timings.startup());
            List<WorkItem> pieces = new ArrayList<>();
            for (WorkItem each : group) {
                boolean tooLong = split && slots > 1 && each.seconds() > Math.max(MIN_SECONDS_TO_SPLIT, longest);
                pieces.addAll(tooLong ? splitUnit(each, longest / 2, timings) : List.of(each));
            }
            packed.addAll(batch ? merge(pieces, fair, idealSeconds(timings.startup())) : pieces);
        });
        return packed;
    }

    /** Above this, a unit keeps a process to itself: it would make the others' as hard to place, and hide their own peaks. */
    private long maxMemoryToBatch(List<WorkItem> work) {
        long[] needs = work.stream()
                .mapToLong(each -> each.request().memory())
                .sorted()
                .toArray();
        if (needs.length == 0 || needs[0] == needs[needs.length - 1]) {
            return Long.MAX_VALUE;
        }
        long capacity = inventory.devices().stream().mapToLong(Device::memory).sum();
        return Math.max(2 * needs[needs.length / 2], capacity / jobs);
    }

    /** Into runs of neighbours, which keeps their order and most of their fixtures together. */
    private static List<WorkItem> splitUnit(WorkItem whole, double seconds, SuiteTimings timings) {
        List<WorkItem> pieces = new ArrayList<>();
        List<String> tests = whole.batch().tests();
        double sum = 0;
        for (int from = 0, next = 0; next < tests.size(); next++) {
            sum += timings.seconds(whole.unit(), tests.get(next));
            if (next + 1 == tests.size() || sum + timings.seconds(whole.unit(), tests.get(next + 1)) > seconds) {
                Batch piece = new Batch(whole.batch().name(), tests.subList(from, next + 1), List.of(), List.of());
                pieces.add(
                        whole.withBatch(piece).withEstimate(sum, whole.request().memory()));
                from = next + 1;
                sum = 0;
            }
        }
        return pieces;
    }

    /** @param fair each slot's share of the suite's time */
    private static List<WorkItem> merge(List<WorkItem> pieces, double fair, double ideal) {
        double target = fair / Math.max(1, Math.round(fair / ideal));
        List<WorkItem> merged = new ArrayList<>(
                pieces.stream().filter(piece -> piece.seconds() >= target).toList());
        List<WorkItem> small =
                pieces.stream().filter(piece -> piece.seconds() < target).toList();
        // With one process a slot, one more would cost a whole start at the end.
        long count = target == fair
                ? Math.round(total(pieces) / fair) - merged.size()
                : (long) Math.ceil(total(small) / target);
        BinPacker bins = new BinPacker((int) Math.max(1, Math.min(count, small.size())));
        int[] binOf = bins.assign(small.stream().mapToDouble(WorkItem::seconds).toArray());
        Map<Integer, List<WorkItem>> filled = new TreeMap<>();
        for (int i = 0; i < binOf.length; i++) {
            filled.computeIfAbsent(binOf[i], key -> new ArrayList<>()).add(small.get(i));
        }
        filled.values().forEach(bin -> mergeWithinLimit(bin, merged));
        return merged;
    }

    private static List<WorkItem> mergeNeighbours(List<WorkItem> work, double ideal) {
        List<WorkItem> merged = new ArrayList<>();
        double seconds = 0;
        for (int from = 0, next = 1; next <= work.size(); next++) {
            WorkItem last = work.get(next - 1);
            seconds += last.seconds();
            if (next == work.size()
                    || seconds + work.get(next).seconds() > ideal
                    || !last.mergeable()
                    || !work.get(next).mergeable()
                    || !kind(last).equals(kind(work.get(next)))) {
                mergeWithinLimit(work.subList(from, next), merged);
                from = next;
                seconds = 0;
            }
        }
        return merged;
    }

    /** Work of one kind can share a process. */
    private static ResourceRequest kind(WorkItem work) {
        return work.request().withMemory(Long.signum(work.request().memory()));
    }

    private static void mergeWithinLimit(List<WorkItem> bin, List<WorkItem> merged) {
        int argumentLength = 0;
        int from = 0;
        for (int next = 0; next < bin.size(); next++) {
            argumentLength += argumentLength(bin.get(next));
            if (next + 1 == bin.size() || argumentLength + argumentLength(bin.get(next + 1)) > MAX_ARGUMENT_LENGTH) {
                merged.add(WorkItem.merged(bin.subList(from, next + 1)));
                from = next + 1;
                argumentLength = 0;
            }
        }
    }

    private static double seconds(String unit, List<String> tests, SuiteTimings timings) {
        double seconds = 0;
        for (String test : tests) {
            seconds += timings.seconds(unit, test);
        }
        return seconds;
    }

    private static double total(List<WorkItem> work) {
        return work.stream().mapToDouble(WorkItem::seconds).sum();
    }
}
