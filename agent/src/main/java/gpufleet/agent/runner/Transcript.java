package gpufleet.agent.runner;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one process said of its tests.
 *
 * @param results in the order in which they ran
 * @param running tests that had begun, or may have, and never ended
 * @param exitExplained whether the results account for an exit status other than 0
 * @param invalid why nothing that the process reported can count, such as the wrong backend
 */
public record Transcript(
        List<Result> results,
        List<String> running,
        Reach reach,
        boolean exitExplained,
        @Nullable String invalid) {

    /** How far the framework got. */
    public enum Reach {
        NEVER_BEGAN,
        CUT_SHORT,
        FINISHED
    }

    /** The usual case: a failed test explains a bad exit. */
    static Transcript of(List<Result> results, List<String> running, Reach reach) {
        boolean failed = results.stream().anyMatch(result -> result.outcome().failure());
        return new Transcript(results, running, running.isEmpty() ? reach : Reach.CUT_SHORT, failed, null);
    }
}
