package gpufleet.agent.work;

import gpufleet.agent.protocol.Costs;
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
final class Backlog implements Iterable<Work> {
    private final Deque<Work> waiting;
    private final @Nullable Packer learner;
    private double startup = Double.MAX_VALUE;
    private double testSeconds;
    private int finished;

    Backlog(List<Work> work) {
        this(work, null);
    }

    Backlog(List<Work> work, @Nullable Packer learner) {
        this.waiting = new ArrayDeque<>(work);
        this.learner = learner;
    }

    @Override
    public Iterator<Work> iterator() {
        return waiting.iterator();
    }

    boolean isEmpty() {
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
    Work take(Work first, Predicate<Work> free) {
        waiting.remove(first);
        if (learner == null || finished == 0 || !first.mergeable()) {
            return first;
        }
        List<Work> parts = new ArrayList<>(List.of(first));
        int weight = Packer.weight(first);
        for (int most = most(learner.hardware().lanes(first.demand(), learner.jobs()));
                parts.size() < most && !waiting.isEmpty(); ) {
            Work next = waiting.getFirst();
            weight += Packer.weight(next);
            if (!next.mergeable()
                    || !next.demand().equals(first.demand())
                    || weight > Packer.LONGEST_BATCH
                    || !free.test(next)) {
                break;
            }
            parts.add(waiting.removeFirst());
        }
        return Work.merged(parts);
    }

    void finished(Work work, double seconds, double inTests) {
        finished += work.parts().size();
        testSeconds += inTests;
        startup = Math.min(startup, Math.max(0, seconds - inTests));
    }

    void putFirst(List<Work> work) {
        for (int i = work.size() - 1; i >= 0; i--) {
            waiting.addFirst(work.get(i));
        }
    }

    /** Returns how many units went. */
    int drop(Predicate<Work> condition) {
        int units = waiting.stream()
                .filter(condition)
                .mapToInt(work -> work.parts().size())
                .sum();
        waiting.removeIf(condition);
        return units;
    }

    /** It never trusts a guess for more units than it has seen, and shrinks towards the end so that the lanes end together. */
    private int most(int lanes) {
        double each = Math.max(Costs.LEAST_SECONDS, testSeconds / finished);
        int tail = lanes == 1 ? finished : waiting.size() / (2 * lanes);
        return (int) Math.min(Math.min(finished, tail), Packer.idealSeconds(startup) / each);
    }
}
