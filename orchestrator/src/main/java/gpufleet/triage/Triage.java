package gpufleet.triage;

import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.analysis.RunDiff;
import gpufleet.analysis.TriageResult;
import gpufleet.analysis.TriageResult.Cause;
import gpufleet.triage.Trial.Answer;
import gpufleet.triage.Trial.Observation;
import gpufleet.util.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells the code from the machine: runs each failure again, and its last good commit, on the GPU on which it failed. */
public record Triage(TrialRunner trialRunner, int tries) {
    public static final int DEFAULT_TRIES = 5;

    public List<TriageResult> run(List<FailureCase> cases, RunDiff diff) throws IOException {
        Map<FailureCase, Trial> atGood = trials(
                cases.stream()
                        .filter(each -> each.good() != null && !each.bad().equals(each.good()))
                        .toList(),
                each -> Objects.requireNonNull(each.good()));
        Map<FailureCase, Trial> atBad = trials(cases, FailureCase::bad);
        // The bad commit comes last, so that each checkout is left as the run left it.
        Map<Trial, Function<Tested, Observation>> seen =
                trialRunner.run(Stream.concat(atGood.values().stream(), atBad.values().stream())
                        .distinct()
                        .toList());
        List<TriageResult> found = new ArrayList<>();
        for (FailureCase each : cases) {
            Observation bad = Objects.requireNonNull(seen.get(atBad.get(each))).apply(each.test());
            Trial earlier = atGood.get(each);
            Observation good = earlier == null
                    ? null
                    : Objects.requireNonNull(seen.get(earlier)).apply(each.test());
            found.add(conclude(each, bad, good, diff));
        }
        return found;
    }

    /** One for each server, commit and set of GPUs, in the order of the commits so that each is built once. */
    private Map<FailureCase, Trial> trials(List<FailureCase> cases, Function<FailureCase, String> commit) {
        Map<String, List<FailureCase>> groups = cases.stream()
                .collect(Collectors.groupingBy(
                        each -> commit.apply(each) + " " + each.server().name() + Text.node(each.test()) + " "
                                + each.gpus(),
                        TreeMap::new,
                        Collectors.toList()));
        Map<FailureCase, Trial> trials = new LinkedHashMap<>();
        for (List<FailureCase> group : groups.values()) {
            FailureCase first = group.get(0);
            Trial trial = new Trial(
                    first.server(),
                    commit.apply(first),
                    group.stream().map(FailureCase::test).toList(),
                    first.gpus(),
                    tries);
            group.forEach(each -> trials.put(each, trial));
        }
        return trials;
    }

    /** @param good null if there is no other commit at which it passed */
    static Cause cause(Answer bad, @Nullable Answer good, boolean passedAtThisCommit) {
        if (bad == Answer.PASSES || bad == Answer.BOTH) {
            return Cause.FLAKY;
        } else if (bad != Answer.FAILS) {
            return Cause.UNCLEAR;
        }
        return passedAtThisCommit || good == Answer.FAILS
                ? Cause.MACHINE
                : good == Answer.PASSES ? Cause.CODE : Cause.UNCLEAR;
    }

    private static TriageResult conclude(
            FailureCase failure, Observation bad, @Nullable Observation good, RunDiff diff) {
        String lastGood = failure.good();
        List<String> evidence = new ArrayList<>();
        String where = " on " + failure.server().name() + Text.node(failure.test())
                + (failure.gpus().isEmpty() || failure.server().job().slurm() != null
                        ? ""
                        : ", on " + String.join(" ", failure.gpus()));
        evidence.add("at " + Text.shortId(failure.bad()) + where + ", " + describe(bad));
        if (!failure.variants().isEmpty()) {
            evidence.add("in the run it failed " + failure.variants());
        }
        if (bad.after() != null) {
            evidence.add("it passes alone, and fails only after " + bad.after());
        }
        if (lastGood == null) {
            evidence.add("no recorded run shows it passing there");
        } else {
            evidence.add(
                    good == null
                            ? "it passed at this very commit before"
                            : "at its last good commit " + Text.shortId(lastGood) + ", " + describe(good));
        }
        diff.machines().stream()
                .filter(change -> change.server().equals(failure.server().name()))
                .forEach(change -> evidence.add("since run " + change.since() + ", " + change));
        Cause cause = cause(
                bad.answer(), good == null ? null : good.answer(), failure.bad().equals(lastGood));
        // A commit that brought the dependence in can still be found by bisection.
        return new TriageResult(
                failure.id(), bad.after() != null && cause != Cause.CODE ? Cause.ORDER : cause, evidence, null);
    }

    private static String describe(Observation seen) {
        return switch (seen.answer()) {
            case PASSES -> "it passes " + seen.times() + " of " + seen.times() + " tries";
            case FAILS -> "it fails " + seen.times() + " of " + seen.times() + " tries";
            case BOTH -> "it both passes and fails";
            case ABSENT -> "it is skipped or not there";
            case DOES_NOT_BUILD, NO_ANSWER -> "it could not be run: " + seen.why();
        };
    }
}
