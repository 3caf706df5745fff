package gpufleet.agent.work;

import gpufleet.agent.gpu.Slots.Lease;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Result;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.Sanitizer;
import gpufleet.agent.runner.Truth;
import gpufleet.agent.runner.Truth.Judgement;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Takes one piece of work to a result for each of its tests. After a crash it finds the culprit, and runs the rest afresh. */
final class BatchRun {
    /** On a wedged GPU every test hangs, and each would take the whole limit to say so. */
    private static final int MOST_HANGS_RUNNING = 3;

    private final Context context;
    private final Work work;
    private final Lease lease;
    private final int attempt;
    private final Set<String> settled = new LinkedHashSet<>();
    private int hangs;

    /** What all the work of one suite on one backend shares. */
    record Context(Runner runner, Shell shell, String dir, Map<String, String> env, Ledger ledger) {}

    private record Ran(Judgement judgement, Shell.@Nullable Ran process) {}

    BatchRun(Context context, Work work, Lease lease, int attempt) {
        this.context = context;
        this.work = work;
        this.lease = lease;
        this.attempt = attempt;
    }

    void run() throws IOException {
        // No list holds the tests of an open batch, so nothing else would miss one that was set aside.
        Set<String> owed = new LinkedHashSet<>();
        Deque<Batch> waiting = new ArrayDeque<>(List.of(work.batch()));
        for (Batch batch = waiting.poll(); batch != null; batch = waiting.poll()) {
            int before = settled.size();
            Ran ran = start(batch);
            Judgement judgement = ran.judgement();
            owed.addAll(batch.open() ? judgement.rest() : List.of());
            narrow(batch, ran);
            if (settled.size() == before
                    && (judgement.restUnknown() || !judgement.rest().isEmpty())) {
                // It cannot leave out what has run, so it would only die in the same place again.
                List<String> lost = judgement.rest().isEmpty() ? List.of(batch.name() + Unit.REST) : judgement.rest();
                for (String name : lost) {
                    record(
                            new Result(name, Outcome.NOT_RUN, 0, "it cannot be run without the test that failed first"),
                            ran);
                }
            } else {
                waiting.addAll(
                        judgement.rest().isEmpty()
                                ? List.of()
                                : context.runner().select(batch, judgement.rest()));
                boolean allWantedSettled = !batch.only().isEmpty() && settled.containsAll(batch.only());
                if (judgement.restUnknown() && !allWantedSettled) {
                    waiting.add(batch.without(List.copyOf(settled)));
                }
            }
        }
        owed.removeAll(settled);
        for (String test : owed) {
            Result unrun = new Result(test, Outcome.NOT_RUN, 0, "it was to run afresh, but never reported");
            context.ledger().record(work, attempt, unrun, lease.cards(), null);
        }
    }

    private void narrow(Batch batch, Ran ran) throws IOException {
        boolean culpritFound = false;
        for (String suspect : ran.judgement().suspects()) {
            for (Batch alone : context.runner().select(batch, List.of(suspect))) {
                Ran again = start(alone);
                Result blame = again.judgement().blame();
                if (blame != null) {
                    record(new Result(suspect, blame.outcome(), blame.seconds(), blame.message()), again);
                }
                Outcome harm = ran.judgement().blame() == null
                        ? Outcome.FAILED
                        : ran.judgement().blame().outcome();
                culpritFound |= blame != null
                        || again.judgement().results().stream()
                                .anyMatch(r -> r.outcome().failure()
                                        && (harm == Outcome.FAILED || r.outcome() != Outcome.FAILED));
            }
        }
        if (!culpritFound && ran.judgement().blame() != null) {
            record(ran.judgement().blame(), ran);
        }
    }

    /** Runs the batch in one process, and records what that settles. */
    private Ran start(Batch batch) throws IOException {
        Ran ran = hangs < MOST_HANGS_RUNNING ? execute(batch) : giveUp(batch);
        List<TestPattern> only = TestPattern.all(batch.only());
        for (Result result : ran.judgement().results()) {
            boolean aboutTheBatch =
                    result.name().equals(batch.name()) && !result.outcome().harmless();
            boolean wanted = only.isEmpty() || only.stream().anyMatch(pattern -> pattern.concerns(result.name()));
            if (wanted || aboutTheBatch) {
                record(result, ran);
            }
        }
        return ran;
    }

    private Ran execute(Batch batch) throws IOException {
        Map<String, String> env = new HashMap<>(context.env());
        env.put("GPUFLEET_TEST", batch.name());
        env.put("GPUFLEET_ATTEMPT", Integer.toString(attempt));
        try (Scratch tmp = context.shell().scratch()) {
            Runner.Invocation invocation = context.runner().invocation(batch, tmp.path());
            Sanitizer sanitizer = new Sanitizer();
            Shell.Task task = new Shell.Task(
                    invocation.command(),
                    context.dir(),
                    env,
                    lease.mask(),
                    work.demand().limit(),
                    invocation::progress);
            Shell.Ran process = context.shell().run(task, tmp, line -> {
                sanitizer.read(line);
                invocation.read(line);
            });
            Judgement judgement =
                    Truth.judge(batch, process.exit(), invocation.finish(process.exit()), sanitizer.complaint());
            boolean anyPassed = judgement.results().stream()
                    .anyMatch(result -> result.outcome().pass());
            hangs = (anyPassed ? 0 : hangs)
                    + (process.exit().timedOut() && judgement.suspects().isEmpty() ? 1 : 0);
            return new Ran(judgement, process);
        }
    }

    private Ran giveUp(Batch batch) {
        List<Result> unrun = batch.names().stream()
                .map(test ->
                        new Result(test, Outcome.NOT_RUN, 0, "not tried, after " + hangs + " tests in a row timed out"))
                .toList();
        return new Ran(new Judgement(unrun, List.of(), null, List.of(), false), null);
    }

    private void record(Result result, Ran ran) throws IOException {
        settled.add(result.name());
        context.ledger().record(work, attempt, result, lease.cards(), ran.process());
    }
}
