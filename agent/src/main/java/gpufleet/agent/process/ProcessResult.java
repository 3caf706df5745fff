package gpufleet.agent.process;

import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.pattern.TestPatterns;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.Shortage;
import gpufleet.agent.runner.SliceContents;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.Slice;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * The results of one process.
 *
 * @param slice all tests that it was given
 * @param shortages those that any of its output names
 */
public record ProcessResult(
        Slice slice, Resolution resolution, RecipeShell.Finished process, ProcessUsage usage, Set<Shortage> shortages) {

    /**
     * The results that the slice asked for. A failure outside any test comes first, so that a truncated journal never
     * shows the passes without it.
     */
    public List<TestResult> wanted() {
        SliceContents contents = slice.contents();
        TestPatterns only = new TestPatterns(contents.only());
        List<TestResult> wanted = new ArrayList<>();
        for (TestResult result : resolution.results()) {
            if (contents.isProcessError(result) && !contents.isDynamic()) {
                wanted.add(0, result);
            } else if (contents.only().isEmpty()
                    || contents.isProcessError(result)
                    || only.matchesOrIsWithin(result.name())) {
                wanted.add(result);
            }
        }
        return wanted;
    }

    /**
     * The results that the job wants but the slice did not ask for, since a retry can get further than the first
     * attempt.
     *
     * @param sought the job's patterns for the unit; empty for all its tests
     */
    public List<TestResult> unasked(List<String> sought) {
        if (slice.contents().only().isEmpty()) {
            return List.of();
        }
        Set<TestResult> asked = new HashSet<>(wanted());
        TestPatterns patterns = new TestPatterns(sought);
        return resolution.results().stream()
                .filter(result ->
                        !asked.contains(result) && (sought.isEmpty() || patterns.matchesOrIsWithin(result.name())))
                .toList();
    }

    /** The names that it reported, in the order in which they ran. */
    public List<String> order() {
        return resolution.results().stream()
                .filter(result -> result.origin() != TestResult.Origin.PROCESS && result.outcome() != Outcome.NOT_RUN)
                .map(TestResult::name)
                .toList();
    }

    /** If a failed test has no output of its own, the process's output decides. */
    public boolean lacked(Shortage shortage, TestResult result) {
        return shortage.explains(result) || (shortages.contains(shortage) && failedSilently(result));
    }

    public ProcessResult withOnly(List<TestResult> results) {
        return new ProcessResult(
                slice, new Resolution(results, List.of(), null, List.of(), false), process, usage, shortages);
    }

    private static boolean failedSilently(TestResult result) {
        return result.outcome().isFailure() && result.output().isEmpty();
    }
}
