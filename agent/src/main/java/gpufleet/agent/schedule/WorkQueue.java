package gpufleet.agent.schedule;

import gpufleet.agent.protocol.SuiteTimings;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The work of one round that has not started, in the order in which it should. With no past to go by, it learns as it
 * goes: once some units have shown that start-up is much of their time, it hands out several for one process.
 */
public final class WorkQueue implements Iterable<WorkItem> {
    private final Deque<WorkItem> waiting;
    private final @Nullable BatchPlanner planner;
    private double startup = Double.MAX_VALUE;
    private double testSeconds;
    private int finished;

    public WorkQueue(List<WorkItem> work) {
        this(work, null);
    }

    WorkQueue(List<WorkItem> work, @Nullable BatchPlanner planner) {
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
        if (planner == null || finished == 0 || !first.mergeable()) {
            return first;
        }
        List<WorkItem> parts = new ArrayList<>(List.of(first));
        int length = BatchPlanner.argumentLength(first);
        for (int maxBatchSize = maxBatchSize(planner.inventory().slots(first.request(), planner.jobs()));
                parts.size() < maxBatchSize && !waiting.isEmpty(); ) {
            WorkItem next = waiting.getFirst();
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

    void finished(WorkItem work, double seconds, double inTests) {
        finished += work.parts().size();
        testSeconds += inTests;
        startup = Math.min(startup, Math.max(0, seconds - inTests));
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

    /** It never trusts a guess for more units than it has seen, and shrinks towards the end so that the slots end together. */
    private int maxBatchSize(int slots) {
        double each = Math.max(SuiteTimings.MIN_SECONDS, testSeconds / finished);
        int tail = slots == 1 ? finished : waiting.size() / (2 * slots);
        return (int) Math.min(Math.min(finished, tail), BatchPlanner.idealSeconds(startup) / each);
    }
}
