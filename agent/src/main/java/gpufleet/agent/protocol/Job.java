package gpufleet.agent.protocol;

import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Everything that one server is to do in one run. It is written once and never changed.
 *
 * @param source null to take the checkout as it stands, without building
 * @param recipe with only the backends and suites that this server is asked for
 * @param forcedSteps build steps to run, up to date or not, in place of the out-of-date ones
 * @param established by suite, the tests that the last run of its base branch had
 */
public record Job(
        int format,
        String run,
        Goal goal,
        @Nullable Source source,
        Machine machine,
        Recipe recipe,
        List<String> forcedSteps,
        Choice choice,
        Mode mode,
        Map<String, List<String>> established)
        implements Json.Stored {

    /** How far the job goes. */
    public enum Goal {
        BUILD,
        LIST,
        TEST;

        @Override
        public String toString() {
            return Words.of(this);
        }
    }

    /**
     * @param ref the fork's full name for the branch or tag, if a name was given
     * @param sent whether the controller sends missing objects, since the server cannot fetch them
     */
    public record Source(String fork, @Nullable String ref, String commit, boolean sent) {}

    /**
     * @param gpus indexes or UUIDs of the cards that we may use; empty for all
     * @param jobs most units at once, or 0 for the CPU count
     */
    public record Machine(String name, String setup, List<String> gpus, int jobs) {}

    /** @param repeat how often each test must pass */
    public record Mode(int repeat, boolean failFast, int seed) {
        /** GoogleTest takes no larger one. */
        public static final int LARGEST_SEED = 99_999;
    }
}
