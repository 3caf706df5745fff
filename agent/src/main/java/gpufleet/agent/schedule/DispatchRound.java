package gpufleet.agent.schedule;

import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import java.io.IOException;
import java.util.List;
import java.util.function.BooleanSupplier;

/** One pass over some of a suite's work, as the {@link Dispatcher} sees it. */
public record DispatchRound(
        String key,
        Suite suite,
        GpuInventory inventory,
        WorkQueue queue,
        int jobs,
        BooleanSupplier stopRequested,
        Worker worker) {
    public interface Worker {
        WorkDone run(WorkItem work, Lease lease) throws IOException;
    }

    /** @param rescheduled what must be started anew, on another lease
     * @param gpuPeak in bytes; 0 if unknown
     */
    public record WorkDone(List<WorkItem> rescheduled, double testSeconds, long gpuPeak) {}

    /** A framework's test may write to a fixed place, and never expects to meet itself. A plain command has its TMPDIR. */
    boolean runsEachUnitOnceAtATime() {
        return suite.runner() != RunnerKind.COMMAND || suite.options().containsKey("reports");
    }

    /** A suite has one round at a time on a backend. */
    boolean isSame(DispatchRound other) {
        return key.equals(other.key);
    }
}
