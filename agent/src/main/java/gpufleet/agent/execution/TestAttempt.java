package gpufleet.agent.execution;

import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A result, with the process that gave it.
 *
 * @param work the part of {@code started} that holds the test
 * @param started all that the process was given
 * @param after for a test that passes alone, the test after which it fails
 */
record TestAttempt(
        WorkItem work,
        WorkItem started,
        int attempt,
        TestResult result,
        List<GpuInfo> gpus,
        RecipeShell.@Nullable Finished process,
        @Nullable ProcessUsage usage,
        @Nullable String after) {

    String name() {
        return result.name();
    }

    boolean failed() {
        return result.outcome().isFailure();
    }

    TestAttempt with(TestResult other) {
        return new TestAttempt(work, started, attempt, other, gpus, process, usage, after);
    }

    TestAttempt failingOnlyAfter(String test) {
        TestResult explained =
                result.withOutcome(result.outcome(), "it fails only after " + test + ": " + result.message());
        return new TestAttempt(work, started, attempt, explained, gpus, process, usage, test);
    }
}
