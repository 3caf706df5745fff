package gpufleet.agent.schedule;

import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.protocol.SuiteTimings;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The work of one round that has not started, in the order in which it should. With no past to go by, it learns as it
 * goes how many units are worth one process, and how much of a GPU each needs.
 */
public final class WorkQueue implements Iterable<WorkItem> {
    /** One peak says little of the next unit's. */
    private static final int PEAKS_BEFORE_SHRINKING = 3;

    /** A batch holds at most this many times the tests that have been timed. */
    private static final int MAX_GROWTH = 8;

    private final Deque<WorkItem> waiting;
    private final @Nullable BatchPlanner planner;
    private final boolean learnsMemory;
    private double startup;
    private double testSeconds;
    private long finishedTests;
    private long unfinishedTests;
    private long largestPeak;
    private int peaks;

    public WorkQueue(List<WorkItem> work) {
        this(work, null, false, 0);
    }

    WorkQueue(List<WorkItem> work, @Nullable BatchPlanner planner, boolean learnsMemory, double startup) {
        this.learnsMemory = learnsMemory;
        this.startup = startup;
        this.unfinishedTests =
                planner == null ? 0 : work.stream().mapToInt(WorkItem::size).sum();
        this.waiting = new ArrayDeque<>(work);
        this.planner = planner;
    }

    @Override
    public Iterator<WorkItem> iterator() {
        return waiting.iterator();
    }

    public boolean isEmpty() {
        return waiting.isEmpty();
    }

    /** What waits, with the units that share a process apart again. */
    public List<WorkItem> parts() {
        return waiting.stream().flatMap(work -> work.parts().stream()).toList();
    }

    void addAll(WorkQueue more) {
        for (WorkItem work : more) {
            waiting.add(work);
            unfinishedTests += work.size();
        }
    }

    /** Removes the work that another server should run. */
    List<WorkItem> release(Predicate<WorkItem> movable, ReleaseRule rule, double running) {
        List<WorkItem> candidates = waiting.stream().filter(movable).toList();
        int count = rule.count(candidates.stream().mapToDouble(WorkItem::length).toArray(), running);
        List<WorkItem> released = candidates.subList(candidates.size() - count, candidates.size());
        waiting.removeAll(Set.copyOf(released));
        unfinishedTests -= released.stream().mapToInt(WorkItem::size).sum();
        return released;
    }

    /** The seconds of the next work, or 0. */
    double nextSeconds() {
        return waiting.isEmpty() ? 0 : waiting.getFirst().seconds();
    }

    /**
     * Removes the work, and returns what is to run in its process.
     *
     * @param free whether other work may start now, as far as its unit goes
     */
    WorkItem take(WorkItem first, Predicate<WorkItem> free) {
        waiting.remove(first);
        if (planner == null || !planner.batch() || !first.mergeable()) {
            return first;
        }
        List<WorkItem> parts = new ArrayList<>(List.of(first));
        int length = BatchPlanner.argumentLength(first);
        double room =
                testsPerProcess(Math.max(1, planner.inventory().slots(first.request(), planner.jobs()))) - first.size();
        while (!waiting.isEmpty() && waiting.getFirst().size() / 2.0 < room) {
            WorkItem next = waiting.getFirst();
            room -= next.size();
            length += BatchPlanner.argumentLength(next);
            if (!next.mergeable()
                    || !next.request().equals(first.request())
                    || length > BatchPlanner.MAX_ARGUMENT_LENGTH
                    || !free.test(next)) {
                break;
            }
            parts.add(waiting.removeFirst());
        }
        return WorkItem.merged(parts);
    }

    void finished(WorkItem work, double seconds, DispatchRound.WorkDone done) {
        double own = Math.max(0, seconds - done.testSeconds());
        startup = finishedTests == 0 ? own : Math.min(startup, own);
        finishedTests += work.size();
        unfinishedTests -= work.size()
                - done.rescheduled().stream().mapToInt(WorkItem::size).sum();
        testSeconds += done.testSeconds();
        if (learnsMemory && planner != null && work.request().memory() > 0) {
            learnMemory(planner.inventory(), work.request().memory(), done);
        }
    }

    /** At most half or twice the share at each step, unless a peak shows that more is needed. */
    private void learnMemory(GpuInventory inventory, long had, DispatchRound.WorkDone done) {
        boolean ranOut =
                done.rescheduled().stream().anyMatch(again -> again.reschedule().afterOom());
        largestPeak = Math.max(largestPeak, ranOut ? Math.max(done.gpuPeak(), 2 * had) : done.gpuPeak());
        peaks += done.gpuPeak() > 0 ? 1 : 0;
        long wanted = Math.max(GpuShares.forPeak(largestPeak), peaks < PEAKS_BEFORE_SHRINKING ? had : had / 2);
        WorkItem next = waiting.peekFirst();
        if (next != null && largestPeak > 0 && Math.abs(wanted - next.request().memory()) > wanted / 10) {
            List<WorkItem> all = List.copyOf(waiting);
            waiting.clear();
            all.forEach(each -> waiting.add(
                    each.request().memory() == 0
                            ? each
                            : each.withEstimate(0, GpuShares.fitting(inventory, each, wanted))));
        }
    }

    void putFirst(List<WorkItem> work) {
        for (int i = work.size() - 1; i >= 0; i--) {
            waiting.addFirst(work.get(i));
        }
    }

    /** Returns how many units went. */
    int drop(Predicate<WorkItem> condition) {
        int units = waiting.stream()
                .filter(condition)
                .mapToInt(work -> work.parts().size())
                .sum();
        waiting.removeIf(condition);
        return units;
    }

    /** Batches shrink towards the end so that the slots end together, but not below what their start is worth. */
    private double testsPerProcess(int slots) {
        double each = finishedTests == 0
                ? BatchPlanner.GUESSED_SECONDS
                : Math.max(SuiteTimings.MIN_SECONDS, testSeconds / finishedTests);
        double worthAStart = BatchPlanner.STARTUPS_IN_ONE_WAVE * startup;
        double fair = (double) unfinishedTests / slots;
        double wanted = slots == 1 || fair * each <= worthAStart
                ? fair
                : Math.min(fair / 2, BatchPlanner.idealSeconds(startup) / each);
        double longest = (slots == 1 ? 2 : 1) * BatchPlanner.idealSeconds(startup) / each;
        return Math.min(
                Math.min(wanted, longest),
                Math.max((double) MAX_GROWTH * finishedTests, worthAStart / BatchPlanner.GUESSED_SECONDS));
    }
}
