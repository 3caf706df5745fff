package gpufleet.agent.work;

import gpufleet.agent.gpu.Lane;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Result;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.Truth;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Takes units in one lane to their tests' last outcomes: runs each, narrows a crash to its test, and retries. */
final class UnitRun {
    /** On a wedged GPU every test hangs, and each would take the whole limit to say so. */
    private static final int MOST_HANGS = 3;

    private final Suite suite;
    private final String backend;
    private final Runner runner;
    private final Map<String, String> env;
    private final Lane lane;
    private final Shell shell;
    private final Journal journal;

    private record Attempt(Truth.Judgement judgement, Shell.Ran ran) {
        boolean has(Outcome outcome) {
            return judgement.results().stream().anyMatch(result -> result.outcome() == outcome);
        }
    }

    UnitRun(
            Suite suite,
            String backend,
            Runner runner,
            Map<String, String> env,
            Lane lane,
            Shell shell,
            Journal journal) {
        this.suite = suite;
        this.backend = backend;
        this.runner = runner;
        this.env = env;
        this.lane = lane;
        this.shell = shell;
        this.journal = journal;
    }

    void run(Unit unit) throws IOException {
        Attempt whole = settle(unit);
        List<String> suspects = whole.judgement().suspects();
        boolean culpritFound = false;
        int hangs = 0;
        for (String suspect : suspects) {
            if (hangs == MOST_HANGS) {
                String why = "not tried, after " + hangs + " tests of " + unit.name() + " timed out";
                record(new Result(suspect, Outcome.NOT_RUN, 0, why), 0, whole.ran());
            } else {
                Attempt alone = settle(Unit.single(suspect));
                culpritFound |= alone.has(Outcome.CRASHED) || alone.has(Outcome.TIMEOUT);
                hangs += alone.has(Outcome.TIMEOUT) ? 1 : 0;
            }
        }
        if (!suspects.isEmpty() && !culpritFound) {
            String remark = "; none of its tests does that alone";
            record(Truth.death(unit.name(), whole.ran().exit(), remark), 1, whole.ran());
        }
    }

    /** Runs the unit and records its results, each after any retries. Returns the first attempt. */
    private Attempt settle(Unit unit) throws IOException {
        Attempt first = attempt(unit, 1);
        for (Result result : first.judgement().results()) {
            if (result.outcome().failure() && unit.tests().contains(result.name())) {
                retry(result, first.ran());
            } else {
                record(result, 1, first.ran());
            }
        }
        return first;
    }

    private void retry(Result failure, Shell.Ran failed) throws IOException {
        for (int number = 2; number <= suite.retries() + 1; number++) {
            List<Result> again =
                    attempt(Unit.single(failure.name()), number).judgement().results();
            if (again.stream().allMatch(result -> result.outcome().pass())) {
                record(
                        new Result(failure.name(), Outcome.FLAKY, again.get(0).seconds(), failure.message()),
                        number,
                        failed);
                return;
            }
        }
        record(failure, suite.retries() + 1, failed);
    }

    private Attempt attempt(Unit unit, int number) throws IOException {
        Map<String, String> variables = new HashMap<>(env);
        variables.put("GPUFLEET_TEST", unit.name());
        variables.put("GPUFLEET_ATTEMPT", Integer.toString(number));
        Runner.Invocation invocation = runner.invocation(unit);
        Duration limit = Duration.ofMillis(suite.timeoutMillis());
        Shell.Task task = new Shell.Task(invocation.command(), suite.dir(), variables, lane.mask(), limit);
        Shell.Ran ran = shell.run(task, invocation::read);
        return new Attempt(Truth.judge(unit, ran.exit(), invocation.finish(ran.exit())), ran);
    }

    private void record(Result result, int attempts, Shell.Ran ran) throws IOException {
        Outcome outcome = result.outcome();
        Event.Log log = ran.log(outcome.trouble());
        journal.add(new Event.Tested(
                System.currentTimeMillis(),
                backend,
                suite.name(),
                result.name(),
                outcome,
                attempts,
                result.seconds(),
                result.message(),
                log));
    }
}
