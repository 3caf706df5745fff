package gpufleet.agent.protocol;

import gpufleet.agent.protocol.Recipe.Needs;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One line of a journal: a fact that the agent saw. Times called {@code at} are the server's epoch milliseconds. */
public sealed interface Event {

    /** The first line. */
    record Started(int format, long at, String checkout) implements Event {}

    /** The agent turned to something: {@code detail} is the build step, the suite, or whom it waits for. */
    record Entered(long at, Phase phase, String detail) implements Event {}

    /** Something that the user should know, and that leaves the verdict alone. */
    record Notice(String text) implements Event {}

    /** The commit that git reports for the checkout. */
    record CheckedOut(String commit) implements Event {}

    /**
     * @param detail the devices, or why there are none
     * @param cards those that we may use
     * @param toolkit the version of CUDA or ROCm, if one is installed
     */
    record Probed(
            Needs needs,
            Presence presence,
            String detail,
            List<Card> cards,
            @Nullable String toolkit) implements Event {
        public Probed {
            cards = Objects.requireNonNullElse(cards, List.of());
        }
    }

    /** A build step that succeeded, or did not need to run. */
    record Built(
            String step,
            boolean ran,
            double seconds,
            @Nullable Log log) implements Event {}

    /**
     * @param matched the job's patterns and labels that chose something here
     * @param leftOut how many units the patterns left out
     * @param problem why the suite could not be listed
     * @param whole in a pool, that of which {@code units} is this member's share
     */
    record Listed(
            String backend,
            String suite,
            List<Unit> units,
            List<String> matched,
            int leftOut,
            @Nullable String problem,
            @Nullable Log log,
            @Nullable Whole whole)
            implements Event {}

    /**
     * All the chosen tests of a suite, as one member of a pool listed them.
     *
     * @param digest the sum of their names' hashes
     * @param lanes how many units this member can run at once
     */
    record Whole(int tests, long digest, int lanes) {}

    /** These open units and families of cases have reported all that they will. */
    record Settled(String backend, String suite, List<String> names) implements Event {}

    /** A test's standing after an attempt. One with more {@code attempts} replaces it. */
    record Tested(
            long at,
            String backend,
            String suite,
            String unit,
            String name,
            Outcome outcome,
            int attempts,
            double seconds,
            String message,
            @Nullable Log log,
            @Nullable Usage usage)
            implements Event {
        /** In the message of a failure that came after a pass. */
        public static final String PASSED_BEFORE = ", having passed before: ";

        public List<Figure> figures() {
            return usage == null || usage.figures() == null
                    ? List.of()
                    : usage.figures().stream()
                            .filter(figure -> figure.test().equals(name))
                            .toList();
        }
    }

    /** A lead has given its parts to Slurm. Each is an id, or null if there was no need of that job. */
    record Submitted(@Nullable String build, @Nullable String array) implements Event {}

    /** A file that a suite wrote, kept in the job's folder under a log's number. */
    record Kept(String backend, String suite, String path, int number) implements Event {}

    /** A test has failed for good, and the job was asked to start nothing after that. */
    record FailedFast(long at) implements Event {}

    /** The job cannot give a green answer. */
    record Fault(Status status, String message, @Nullable Log log) implements Event {}

    /** The last line. A journal without it belongs to a job that is running or lost. */
    record Ended(long at, boolean cancelled) implements Event {}

    /** A command's output: a file in the job's folder, and its last lines if the command went wrong. */
    record Log(int number, String tail) {}

    enum Phase {
        WAIT,
        SYNC,
        PROBE,
        BUILD,
        LIST,
        TEST,
        GPU_WAIT;

        @Override
        public String toString() {
            return Words.of(this);
        }
    }

    enum Presence {
        PRESENT,
        /** OpenCL works, on the processor alone. */
        CPU_ONLY,
        ABSENT,
        BROKEN;

        public boolean usable() {
            return this == PRESENT || this == CPU_ONLY;
        }

        @Override
        public String toString() {
            return Words.of(this);
        }
    }
}
