package gpufleet.agent.discovery;

import gpufleet.agent.protocol.JournalEvent.Log;
import gpufleet.agent.protocol.SplitConstraints;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Runner;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * All the tests of a suite.
 *
 * @param problem why there are none, with the list command's {@code log}
 * @param listing what its runner lets be cached; empty if nothing
 * @param seconds how long the listing took, which is about what starting a process of it costs
 */
public record ListedSuite(
        SuiteTarget target,
        Runner runner,
        TestExpectations expectations,
        List<TestUnit> units,
        @Nullable String problem,
        @Nullable Log log,
        ByteBuffer listing,
        double seconds) {
    /** Whether its tests are known to depend on each other. */
    public boolean mustStayWhole(String unit) {
        return runner.mustStayWhole(unit)
                || SplitConstraints.of(target.timings()).whole().contains(unit);
    }
}
