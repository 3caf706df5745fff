package gpufleet.agent.schedule;

import gpufleet.agent.protocol.TestUnit;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Why a slice runs.
 *
 * @param origin the reason of the first slice in its chain of follow-ups
 * @param counted the tests whose results are wanted, if the others run only because they precede those; null for all
 * @param owed the tests of a dynamic unit that must report. They are in no list, so their absence would go unnoticed
 * @param error the failure outside any test whose cause the slice is to find; else null
 */
public record Purpose(
        Reason reason,
        Reason origin,
        int attempt,
        @Nullable Set<String> counted,
        List<String> owed,
        @Nullable ProcessError error,
        Setbacks setbacks) {
    public static final Purpose FIRST = of(Reason.FIRST, 1);

    /**
     * A failure outside any test. It stays recorded until a smaller slice shows its cause.
     *
     * @param processes the numbers of the processes that ended with it
     */
    public record ProcessError(String name, boolean crashed, List<Integer> processes) {}

    /**
     * What has gone wrong so far in this attempt. These bound how often tests run again.
     *
     * @param ranAlone whether the tests have been rerun already because of a shortage, as of memory
     * @param stalls how many processes in a row have hung or crashed without a pass
     */
    public record Setbacks(int gpuFailures, boolean ranAlone, int stalls) {
        static final Setbacks NONE = new Setbacks(0, false, 0);

        public Setbacks withGpuFailure() {
            return new Setbacks(gpuFailures + 1, ranAlone, stalls);
        }

        public Setbacks alone() {
            return new Setbacks(gpuFailures, true, stalls);
        }

        public Setbacks withStalls(int count) {
            return new Setbacks(gpuFailures, ranAlone, count);
        }
    }

    public static Purpose of(Reason reason, int attempt) {
        return new Purpose(reason, reason, attempt, null, List.of(), null, Setbacks.NONE);
    }

    /** The purpose of a follow-up slice in the same attempt. */
    public Purpose then(Reason next, List<String> nextOwed, @Nullable ProcessError nextError, Setbacks nextSetbacks) {
        return new Purpose(next, origin, attempt, counted, nextOwed, nextError, nextSetbacks);
    }

    public Purpose counting(@Nullable Set<String> tests) {
        return new Purpose(reason, origin, attempt, tests, owed, error, setbacks);
    }

    public boolean counts(String test) {
        return counted == null || counted.contains(test) || counted.contains(TestUnit.parameterizedName(test));
    }

    /** Whether the slice follows from an earlier process of the same attempt. */
    public boolean isFollowUp() {
        return reason != Reason.FIRST && reason != Reason.RETRY && reason != Reason.REPEAT;
    }
}
