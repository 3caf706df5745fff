package gpufleet.agent.execution;

import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.pattern.TestPatterns;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.GpuOomDetector;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.TestResult;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One process of a batch, run and judged.
 *
 * @param outOfMemory whether its output anywhere says that a GPU's memory ran out
 */
record ProcessResult(
        Resolution resolution,
        RecipeShell.@Nullable Finished process,
        @Nullable ProcessUsage usage,
        boolean outOfMemory) {

    static ProcessResult notStarted(List<String> tests, String why) {
        List<TestResult> unrun = tests.stream()
                .map(test -> new TestResult(test, Outcome.NOT_RUN, 0, why))
                .toList();
        return new ProcessResult(new Resolution(unrun, List.of(), null, List.of(), false), null, null, false);
    }

    /** An error outside the listed tests comes first, so that a journal that is cut off never shows their passes without it. */
    List<TestResult> wanted(Batch batch) {
        TestPatterns only = new TestPatterns(batch.only());
        List<TestResult> wanted = new ArrayList<>();
        for (TestResult result : resolution.results()) {
            if (batch.isBatchError(result) && !batch.isDynamic()) {
                wanted.add(0, result);
            } else if (batch.only().isEmpty() || batch.isBatchError(result) || only.matchesOrIsWithin(result.name())) {
                wanted.add(result);
            }
        }
        return wanted;
    }

    /** What the batch did not ask for, though its unit did. A retry can get further than the first attempt. */
    List<TestResult> unasked(Batch batch, Batch whole) {
        if (batch.only().isEmpty()) {
            return List.of();
        }
        Set<TestResult> asked = Set.copyOf(wanted(batch));
        return wanted(whole).stream().filter(result -> !asked.contains(result)).toList();
    }

    /** Where a test has no output of its own, the process's speaks for it. */
    boolean ranOutOfMemory(TestResult result) {
        return result.outcome().isFailure()
                && (GpuOomDetector.matches(result.message() + "\n" + result.output())
                        || (outOfMemory && result.output().isEmpty()));
    }
}
