package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Transcript.Reach;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * The one rule, for every runner, that holds a process's exit and its reports against the tests that were listed. Every
 * listed test comes out with a result or is to run again, and a bad end always leaves something that is not green.
 */
public final class Truth {
    /** CUDA's errors after which every call in the process fails, by the runtime's words and names. */
    private static final Pattern STICKY = Pattern.compile("(?i)illegal memory access|unspecified launch failure"
            + "|misaligned address|illegal instruction was encountered|device-side assert|hardware stack error"
            + "|invalid program counter|not supported on global/shared address space"
            + "|cuda_?error_?(illegal_?(address|instruction)|launch_?fail|misaligned_?address|assert)");

    private final Batch batch;
    private final Exit exit;
    private final Map<String, Result> results = new LinkedHashMap<>();
    private final List<String> rest = new ArrayList<>();
    private List<String> suspects = List.of();
    private @Nullable Result blame;
    private boolean restUnknown;

    /**
     * @param suspects tests to run one by one, since any of them may have done the harm
     * @param blame the result to record if none of the suspects does it alone
     * @param rest tests that the harm kept from a fair run
     * @param restUnknown whether an open batch may have more such tests, which nobody has named
     */
    public record Judgement(
            List<Result> results,
            List<String> suspects,
            @Nullable Result blame,
            List<String> rest,
            boolean restUnknown) {}

    private Truth(Batch batch, Exit exit) {
        this.batch = batch;
        this.exit = exit;
    }

    /** @param taint an error that a sanitizer saw somewhere in the process */
    public static Judgement judge(Batch batch, Exit exit, Transcript transcript, @Nullable String taint) {
        Truth truth = new Truth(batch, exit);
        if (transcript.invalid() != null) {
            truth.leaveUnrun(batch.names(), transcript.invalid());
        } else {
            truth.weigh(transcript, taint);
        }
        return new Judgement(
                List.copyOf(truth.results.values()), truth.suspects, truth.blame, truth.rest, truth.restUnknown);
    }

    private void weigh(Transcript transcript, @Nullable String taint) {
        transcript.results().forEach(this::add);
        Set<String> families = results.keySet().stream().map(Unit::family).collect(Collectors.toSet());
        List<String> missing = batch.tests().stream()
                .filter(test -> !results.containsKey(test) && !families.contains(test))
                .toList();
        setAsideThePoisoned();
        if (exit.timedOut() || exit.signalled() || transcript.reach() == Reach.CUT_SHORT) {
            explainDeath(transcript, missing);
            return;
        }
        boolean begun = transcript.reach() != Reach.NEVER_BEGAN;
        if (taint != null) {
            explainTaint(taint);
        } else if (!exit.ok() && !transcript.exitExplained()) {
            String when = begun ? ", which its tests' results do not explain" : " before any test began";
            add(new Result(batch.name(), Outcome.FAILED, exit.seconds(), exit.describe() + when));
        }
        leaveUnrun(missing, begun ? "it was listed, but never reported" : "the test framework never started");
        if (results.isEmpty()
                && suspects.isEmpty()
                && batch.only().isEmpty()
                && batch.except().isEmpty()) {
            leaveUnrun(List.of(batch.name()), "it reported no tests");
        }
    }

    private void setAsideThePoisoned() {
        boolean poisoned = false;
        for (Result result : List.copyOf(results.values())) {
            boolean isTest = !result.name().equals(batch.name());
            if (poisoned && isTest && !result.outcome().pass()) {
                results.remove(result.name());
                rest.add(result.name());
            }
            poisoned |= result.outcome().failure()
                    && STICKY.matcher(result.message() + result.output()).find();
        }
    }

    private void explainDeath(Transcript transcript, List<String> missing) {
        List<String> running = transcript.running();
        boolean advanced = !results.isEmpty() || !running.isEmpty();
        if (running.size() > 1) {
            suspects = running;
            blame = death(batch.name(), "; none of its tests does that alone");
        } else {
            add(death(running.isEmpty() ? batch.name() : running.get(0), ""));
        }
        List<String> others = missing.stream()
                .filter(test -> !running.contains(test) && !results.containsKey(test))
                .filter(test ->
                        running.stream().noneMatch(name -> Unit.family(name).equals(test)))
                .toList();
        // A family's cases always run together, so those after the deadly one cannot run afresh.
        List<String> cutFamilies = running.stream()
                .map(Unit::family)
                .filter(family -> !running.contains(family) && batch.tests().contains(family))
                .toList();
        leaveUnrun(cutFamilies, "any cases after the one that ended the process did not run");
        if (advanced) {
            rest.addAll(others);
        } else {
            leaveUnrun(others, "its process ended before any test began");
        }
        restUnknown = batch.open() && !running.isEmpty();
    }

    /** A sanitizer does not say in which test. */
    private void explainTaint(String taint) {
        Result failure = new Result(batch.name(), Outcome.FAILED, exit.seconds(), taint);
        if (results.size() == 1 && rest.isEmpty()) {
            results.replaceAll((name, only) -> new Result(name, Outcome.FAILED, only.seconds(), taint));
        } else if (batch.open() || results.isEmpty()) {
            add(failure);
        } else {
            suspects = results.values().stream()
                    .filter(r -> r.outcome().pass())
                    .map(Result::name)
                    .toList();
            suspects.forEach(results::remove);
            boolean explained =
                    results.values().stream().anyMatch(r -> r.outcome().failure());
            blame = explained ? null : failure;
        }
    }

    /** The result for what was running when a process ended too early, even with status 0. */
    private Result death(String name, String remark) {
        boolean quit = !exit.timedOut() && !exit.signalled();
        String message = (quit ? "the process ended early, with " : "") + exit.describe() + remark;
        return new Result(name, exit.timedOut() ? Outcome.TIMEOUT : Outcome.CRASHED, exit.seconds(), message);
    }

    private void leaveUnrun(List<String> tests, String why) {
        tests.forEach(test -> results.putIfAbsent(test, new Result(test, Outcome.NOT_RUN, 0, why)));
    }

    /** Of two reports of one test, the worse stands. */
    private void add(Result result) {
        results.merge(result.name(), result, (old, next) -> next.outcome().worseThan(old.outcome()) ? next : old);
    }
}
