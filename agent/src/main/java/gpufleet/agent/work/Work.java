package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.runner.Batch;
import java.util.ArrayList;
import java.util.List;

/** A batch that waits for its turn: all or part of one listed unit, or several such parts in one process. */
final class Work {
    /** A test can be the death of any card that it is given. */
    static final int MOST_MOVES = 1;

    private final String unit;
    private final Batch batch;
    private final Demand demand;
    private final double seconds;
    private final List<Work> parts;
    private final Redo redo;

    /**
     * What an earlier start of the same attempt left open.
     *
     * @param owed tests whose results were set aside, and which must now report
     * @param moves how many cards failed under it
     * @param uncrowded whether it has had its second chance for want of memory
     */
    record Redo(List<String> owed, int moves, boolean uncrowded) {
        static final Redo NONE = new Redo(List.of(), 0, false);
    }

    Work(String unit, Batch batch, Demand demand) {
        this(unit, batch, demand, 0, List.of(), Redo.NONE);
    }

    private Work(String unit, Batch batch, Demand demand, double seconds, List<Work> parts, Redo redo) {
        this.unit = unit;
        this.batch = batch;
        this.demand = demand;
        this.seconds = seconds;
        this.parts = parts;
        this.redo = redo;
    }

    /** @param parts listed in full, and alike in all that they demand but memory */
    static Work merged(List<Work> parts) {
        Work first = parts.get(0);
        if (parts.size() == 1) {
            return first;
        }
        List<String> tests = new ArrayList<>();
        double seconds = 0;
        long memory = 0;
        for (Work part : parts) {
            tests.addAll(part.batch.tests());
            seconds += part.seconds;
            memory = Math.max(memory, part.demand.memory());
        }
        Batch batch =
                new Batch(first.batch.name() + " and " + (parts.size() - 1) + " more", tests, List.of(), List.of());
        return new Work(first.unit, batch, first.demand.withMemory(memory), seconds, List.copyOf(parts), Redo.NONE);
    }

    String unit() {
        return unit;
    }

    Batch batch() {
        return batch;
    }

    Demand demand() {
        return demand;
    }

    /** How long it should take; 0 if nothing is known. */
    double seconds() {
        return seconds;
    }

    Redo redo() {
        return redo;
    }

    boolean isMerged() {
        return !parts.isEmpty();
    }

    /** Each is of one unit. */
    List<Work> parts() {
        return parts.isEmpty() ? List.of(this) : parts;
    }

    /** Whether it could share a process, if its runner allows. */
    boolean mergeable() {
        return !batch.open()
                && !isMerged()
                && demand.locks().isEmpty()
                && !demand.exclusive()
                && redo.moves() == 0
                && !redo.uncrowded();
    }

    Work with(Batch other) {
        return new Work(unit, other, demand, seconds, List.of(), Redo.NONE);
    }

    Work costing(double time, long memory) {
        return new Work(unit, batch, demand.withMemory(memory), time, parts, redo);
    }

    /** On cards that it shares with nothing. */
    Work alone() {
        return costing(seconds, 0);
    }

    Work again(Redo why) {
        return new Work(unit, batch, demand, seconds, List.of(), why);
    }
}
