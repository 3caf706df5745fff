package gpufleet.agent.protocol;

import gpufleet.agent.json.StoredNames;
import gpufleet.agent.util.Hashes;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * What earlier runs showed of how a suite may be split and batched without changing an answer.
 *
 * @param whole units that gave another answer when they were split or shared a process
 * @param failing units with a failure in their last run. They run as they are, since a failure would need that anyway
 * @param skipped the {@link #hash}es of the tests that skipped in their last run
 * @param oneProcess whether a failure shows only after a test of another unit
 */
@StoredNames("whole failing skipped oneProcess")
public record SplitConstraints(List<String> whole, List<String> failing, List<Integer> skipped, boolean oneProcess) {
    public static final SplitConstraints NONE = new SplitConstraints(List.of(), List.of(), List.of(), false);

    public static SplitConstraints of(@Nullable SuiteTimings timings) {
        return timings == null ? NONE : Objects.requireNonNullElse(timings.constraints(), NONE);
    }

    public static int hash(String test) {
        return (int) Hashes.of(test, 0);
    }
}
