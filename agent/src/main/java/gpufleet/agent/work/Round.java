package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import java.io.IOException;
import java.util.List;
import java.util.function.BooleanSupplier;

/** One pass over some of a suite's work, as the {@link Dispatcher} sees it. */
record Round(
        String key, Suite suite, Hardware hardware, Backlog backlog, int jobs, BooleanSupplier enough, Worker worker) {
    interface Worker {
        Done run(Work work, Lease lease) throws IOException;
    }

    /** @param again what must be started anew, on another lease */
    record Done(List<Work> again, double testSeconds) {}

    Round(Track track, Backlog backlog, int jobs, BooleanSupplier enough, Worker worker) {
        this(track.key(), track.suite(), track.hardware(), backlog, jobs, enough, worker);
    }

    /** A framework's test may write to a fixed place, and never expects to meet itself. A plain command has its TMPDIR. */
    boolean shunsTwins() {
        return suite.runner() != RunnerKind.COMMAND || suite.options().containsKey("reports");
    }

    /** A suite has one round at a time on a backend. */
    boolean isSame(Round other) {
        return key.equals(other.key);
    }
}
