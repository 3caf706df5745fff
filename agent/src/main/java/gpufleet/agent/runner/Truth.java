package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Transcript.Reach;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The one rule, for every runner, that holds a process's exit and its reports against the tests that were listed. Every
 * listed test comes out with a result or as a suspect, and a bad end always leaves something that is not green.
 */
public final class Truth {
    private Truth() {}

    /**
     * @param suspects the unreported tests of a process that died, one of which probably killed it
     */
    public record Judgement(List<Result> results, List<String> suspects) {}

    public static Judgement judge(Unit unit, Exit exit, Transcript transcript) {
        Map<String, Result> results = new LinkedHashMap<>();
        if (transcript.invalid() != null) {
            unit.tests().forEach(test -> add(results, new Result(test, Outcome.NOT_RUN, 0, transcript.invalid())));
            return new Judgement(List.copyOf(results.values()), List.of());
        }
        transcript.results().forEach(result -> add(results, result));
        List<String> missing =
                unit.tests().stream().filter(test -> !results.containsKey(test)).toList();
        boolean died = exit.timedOut() || exit.signalled() || transcript.reach() == Reach.CUT_SHORT;
        if (died && missing.size() > 1) {
            return new Judgement(List.copyOf(results.values()), missing);
        }
        boolean begun = transcript.reach() != Reach.NEVER_BEGAN;
        if (died) {
            add(results, death(missing.isEmpty() ? unit.name() : missing.get(0), exit, ""));
        } else if (!exit.ok() && !transcript.exitExplained()) {
            String when = begun ? ", though no test reported a failure" : " before any test began";
            add(results, new Result(unit.name(), Outcome.FAILED, exit.seconds(), exit.describe() + when));
        }
        String why = begun ? "it was listed, but never reported" : "the test framework never started";
        missing.forEach(test -> results.putIfAbsent(test, new Result(test, Outcome.NOT_RUN, 0, why)));
        return new Judgement(List.copyOf(results.values()), List.of());
    }

    /** The result for what was running when a process ended too early, even with status 0. */
    public static Result death(String name, Exit exit, String remark) {
        boolean quit = !exit.timedOut() && !exit.signalled();
        String message = (quit ? "the process ended early, with " : "") + exit.describe() + remark;
        return new Result(name, exit.timedOut() ? Outcome.TIMEOUT : Outcome.CRASHED, exit.seconds(), message);
    }

    /** Of two reports of one test, the worse stands. */
    private static void add(Map<String, Result> results, Result result) {
        results.merge(result.name(), result, (old, next) -> gravity(next) > gravity(old) ? next : old);
    }

    private static int gravity(Result result) {
        Outcome outcome = result.outcome();
        return outcome.failure() ? 3 : !outcome.harmless() ? 2 : outcome.pass() ? 0 : 1;
    }
}
