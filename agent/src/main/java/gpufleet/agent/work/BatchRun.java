package gpufleet.agent.work;

import gpufleet.agent.gpu.Lease;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Result;
import gpufleet.agent.runner.Truth.Judgement;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Takes one piece of work to a result for each of its tests. After a crash it finds the culprit, and runs the rest afresh.
 * What failed for want of a sound card or of memory gets no result here, and is handed back.
 */
final class BatchRun {
    /** On a wedged GPU every test hangs, and each would take the whole limit to say so. */
    private static final int MOST_HANGS_RUNNING = 3;

    private final Track track;
    private final Work work;
    private final Lease lease;
    private final int attempt;
    private final Map<String, Work> parts = new HashMap<>();
    private final Set<String> settled = new LinkedHashSet<>();

    /** No list holds the tests of an open batch, so nothing else would miss one that was set aside. */
    private final Set<String> owed;

    /** What went wrong round the tests of several units, and in which process. */
    private @Nullable Result outside;

    private @Nullable Start outsideIn;
    /** The units that ran out of memory; "" if it could have been any. */
    private final Set<String> crowdedUnits = new HashSet<>();

    /** Whether it showed more than a plain failure of a test, which could not explain trouble in a shared process. */
    private boolean didHarm;

    private double testSeconds;
    private int hangs;

    /** Ends the work on this lease. */
    private static final class Unfit extends Exception {
        final int moves;

        Unfit(int moves) {
            this.moves = moves;
        }
    }

    BatchRun(Track track, Work work, Lease lease, int attempt) {
        this.track = track;
        this.work = work;
        this.lease = lease;
        this.attempt = attempt;
        this.owed = new LinkedHashSet<>(work.redo().owed());
        for (Work part : work.isMerged() ? work.parts() : List.<Work>of()) {
            part.batch().tests().forEach(test -> parts.put(test, part));
        }
    }

    /** The time that its tests say they took. */
    double testSeconds() {
        return testSeconds;
    }

    /** Returns what must be started again on another lease. */
    List<Work> run() throws IOException {
        try {
            drain();
        } catch (Unfit e) {
            List<String> open = owed.stream()
                    .filter(test -> work.batch().open() && !settled.contains(test))
                    .toList();
            return unsettled().stream()
                    .map(part -> {
                        boolean crowded = crowdedUnits.contains("") || crowdedUnits.contains(part.unit());
                        Work.Redo redo = new Work.Redo(
                                open, work.redo().moves() + e.moves, work.redo().uncrowded() || crowded);
                        return (crowded ? part.alone() : part).again(redo);
                    })
                    .toList();
        }
        if (work.isMerged()) {
            return runApart();
        }
        for (String test : owed.stream().filter(test -> !settled.contains(test)).toList()) {
            record(
                    new Result(test, Outcome.NOT_RUN, 0, "it was to run afresh, but never reported"),
                    Start.never(List.of(), ""));
        }
        track.ledger().settle(work);
        return List.of();
    }

    private void drain() throws IOException, Unfit {
        Deque<Batch> waiting = new ArrayDeque<>(List.of(work.batch()));
        for (Batch batch = waiting.poll(); batch != null && outside == null; batch = waiting.poll()) {
            int before = settled.size();
            Start start = start(batch);
            Judgement judgement = start.judgement();
            owed.addAll(batch.open() ? judgement.rest() : List.of());
            narrow(batch, start);
            if (settled.size() == before
                    && (judgement.restUnknown() || !judgement.rest().isEmpty())) {
                // It cannot leave out what has run, so it would only die in the same place again.
                for (String name : judgement.rest().isEmpty() ? List.of(batch.remainder()) : judgement.rest()) {
                    record(
                            new Result(name, Outcome.NOT_RUN, 0, "it cannot be run without the test that failed first"),
                            start);
                }
            } else {
                waiting.addAll(
                        judgement.rest().isEmpty() ? List.of() : track.runner().select(batch, judgement.rest()));
                boolean allWantedSettled = !batch.only().isEmpty() && settled.containsAll(batch.only());
                if (judgement.restUnknown() && !allWantedSettled) {
                    waiting.add(batch.without(List.copyOf(settled)));
                }
            }
        }
    }

    /** Sharing a process must cost no unit its own answer, so each gets a process for whatever is still open. */
    private List<Work> runApart() throws IOException {
        List<Work> again = new ArrayList<>();
        List<Work> open = unsettled();
        boolean found = false;
        for (Work part : open) {
            BatchRun apart = new BatchRun(track, part, lease, attempt);
            again.addAll(apart.run());
            found |= apart.didHarm;
        }
        if (outside != null && outsideIn != null && !found) {
            Work first = work.parts().get(0);
            String remark =
                    "; its process also ran " + (work.parts().size() - 1) + " other units, and none does that alone";
            Result blame =
                    new Result(first.batch().name(), outside.outcome(), outside.seconds(), outside.message() + remark);
            track.ledger().record(first, attempt, blame, lease.cards(), outsideIn.process(), outsideIn.usage());
        }
        for (Work part : open.isEmpty() ? work.parts() : List.<Work>of()) {
            track.ledger().settle(part);
        }
        return again;
    }

    /** Of each part, what has no result yet. An open unit cannot say, so it is all of it. */
    private List<Work> unsettled() {
        if (work.batch().open()) {
            return List.of(work);
        }
        Set<String> done = new HashSet<>(settled);
        settled.forEach(test -> done.add(Unit.family(test)));
        owed.forEach(test -> done.remove(Unit.family(test)));
        List<Work> open = new ArrayList<>();
        for (Work part : work.parts()) {
            List<String> tests = part.batch().tests().stream()
                    .filter(test -> !done.contains(test))
                    .toList();
            if (tests.size() == part.batch().tests().size()) {
                open.add(part);
            } else if (!tests.isEmpty()) {
                track.runner().select(part.batch(), tests).forEach(batch -> open.add(part.with(batch)));
            }
        }
        return open;
    }

    private void narrow(Batch batch, Start start) throws IOException, Unfit {
        Result blame = start.judgement().blame();
        Outcome harm = blame == null ? Outcome.FAILED : blame.outcome();
        boolean culpritFound = false;
        for (String suspect : start.judgement().suspects()) {
            for (Batch alone : track.runner().select(batch, List.of(suspect))) {
                Start again = start(alone);
                Result own = again.judgement().blame();
                if (own != null) {
                    record(new Result(suspect, own.outcome(), own.seconds(), own.message()), again);
                }
                culpritFound |= own != null
                        || again.judgement().results().stream()
                                .anyMatch(r -> r.outcome().failure()
                                        && (harm == Outcome.FAILED || r.outcome() != Outcome.FAILED));
            }
        }
        if (!culpritFound && blame != null) {
            record(blame, start);
        }
    }

    /** Runs the batch in one process, and records what that settles. */
    private Start start(Batch batch) throws IOException, Unfit {
        Start start = execute(batch);
        List<Result> results = start.wanted(batch);
        List<Result> crowded = mayBeCrowded(start)
                ? results.stream().filter(start::ranOutOfMemory).toList()
                : List.of();
        // What went wrong round the tests will be looked for again, so no test is spared that second run.
        boolean onlyFailures = batch.tests().size() > 1
                && (work.isMerged() ? results : crowded).stream().anyMatch(batch::isTrouble);
        for (Result result : results) {
            if (!crowded.contains(result) && (!onlyFailures || result.outcome().failure())) {
                record(result, start);
            } else if (!batch.open() || !batch.isTrouble(result)) {
                owed.add(result.name());
            }
        }
        if (!crowded.isEmpty()) {
            crowded.forEach(result -> crowdedUnits.add(
                    batch.isTrouble(result) ? "" : partOf(result).unit()));
            owed.addAll(start.judgement().rest());
            track.journal()
                    .notice(track.key() + ": '" + crowded.get(0).name()
                            + "' ran out of GPU memory on a shared card, and was run again alone");
            throw new Unfit(0);
        }
        return start;
    }

    private boolean mayBeCrowded(Start start) {
        return !lease.devices().isEmpty()
                && !work.redo().uncrowded()
                && start.process() != null
                && (lease.demand().memory() > 0 || track.watch().intruded(lease));
    }

    /** Nothing that a process reports from a card that failed under it counts, not even a pass. */
    private Start execute(Batch batch) throws IOException, Unfit {
        if (track.watch().failure(lease).isPresent()) {
            throw new Unfit(0);
        } else if (hangs >= MOST_HANGS_RUNNING) {
            return Start.never(batch.names(), "not tried, after " + hangs + " tests in a row timed out");
        }
        Start start = Start.of(track, work, batch, lease, attempt);
        Optional<String> failure = track.watch().failure(lease);
        if (failure.isPresent() && work.redo().moves() < Work.MOST_MOVES) {
            throw new Unfit(1);
        } else if (failure.isPresent()) {
            return Start.never(batch.names(), "a second card failed under it; " + failure.get());
        }
        List<Result> results = start.judgement().results();
        boolean hung = start.process() != null
                && start.process().exit().timedOut()
                && start.judgement().suspects().isEmpty();
        hangs = (results.stream().anyMatch(result -> result.outcome().pass()) ? 0 : hangs) + (hung ? 1 : 0);
        testSeconds += results.stream().mapToDouble(Result::seconds).sum();
        return start;
    }

    private void record(Result result, Start start) throws IOException {
        if (work.isMerged() && result.name().equals(work.batch().name())) {
            outside = result;
            outsideIn = start;
        } else if (!work.isMerged() || result.outcome() != Outcome.NOT_RUN) {
            settled.add(result.name());
            didHarm |= result.outcome().failure()
                    && (result.outcome() != Outcome.FAILED || work.batch().isTrouble(result));
            track.ledger().record(partOf(result), attempt, result, lease.cards(), start.process(), start.usage());
        } else {
            owed.add(result.name());
        }
    }

    private Work partOf(Result result) {
        Work part = parts.get(result.name());
        return part != null
                ? part
                : parts.getOrDefault(Unit.family(result.name()), work.parts().get(0));
    }
}
