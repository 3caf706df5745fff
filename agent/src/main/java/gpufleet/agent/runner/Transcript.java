package gpufleet.agent.runner;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one process said of its tests.
 *
 * @param exitExplained whether the results account for an exit status other than 0
 * @param invalid why nothing that the process reported can count, such as the wrong backend
 */
public record Transcript(
        List<Result> results,
        Reach reach,
        boolean exitExplained,
        @Nullable String invalid) {

    /** How far the framework got. */
    public enum Reach {
        NEVER_BEGAN,
        CUT_SHORT,
        FINISHED
    }
}
