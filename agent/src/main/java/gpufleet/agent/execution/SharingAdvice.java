package gpufleet.agent.execution;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.schedule.GpuShares;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/** Notices a suite that holds whole GPUs and uses little of them. */
final class SharingAdvice {
    private static final int MIN_UNITS_PER_GPU = 3;
    private static final double MIN_SECONDS_SAVED = 5;

    private final SuiteTarget target;
    private long peak;
    private double seconds;

    SharingAdvice(SuiteTarget target) {
        this.target = target;
    }

    synchronized void add(ProcessUsage usage) {
        peak = Math.max(peak, Objects.requireNonNullElse(usage.gpuMemory(), 0L));
        seconds += usage.seconds();
    }

    /** The saving is an upper bound, since tests that share a GPU also share its time. */
    synchronized Optional<String> text(int units) {
        GpuInventory inventory = target.inventory();
        if (peak == 0 || target.suite().gpuMemory() != 0 || target.suite().gpus() != 1 || target.needsOneProcess()) {
            return Optional.empty();
        }
        int jobs = Math.min(units, target.job().machine().concurrency(target.suite()));
        ResourceRequest whole = new ResourceRequest(1, 0, false, Set.of(), Duration.ZERO);
        ResourceRequest share = whole.withMemory(GpuShares.forPeak(peak));
        int now = Math.max(1, inventory.slots(whole, jobs));
        double saved = seconds / now - seconds / Math.max(now, inventory.slots(share, jobs));
        return saved < MIN_SECONDS_SAVED
                        || inventory.slots(share, Integer.MAX_VALUE)
                                < MIN_UNITS_PER_GPU * inventory.devices().size()
                ? Optional.empty()
                : Optional.of(target.key() + " holds whole GPUs and used at most " + (peak >> 20)
                        + " MiB of one; 'gpu-memory = auto' in the suite '"
                        + target.suite().name() + "' would save up to " + Math.round(saved) + " s of its "
                        + Math.round(seconds / now) + " s");
    }
}
