package gpufleet.agent.schedule;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuInventory;

/** How much of a GPU to reserve under {@code gpu-memory = auto}. A wrong guess costs time only, since what runs out of memory runs again alone. */
public final class GpuShares {
    /** Sampling can miss a peak. */
    private static final double HEADROOM = 1.2;

    /** A quick unit can be caught before its CUDA context, which alone takes about this, is complete. */
    private static final long MIN_RESERVATION = 600L << 20;

    /** A context and a framework's libraries, with room for a test. */
    private static final long MIN_GUESS = 2L << 30;

    /** Leaves room for a desktop, and for the rounding of leases. */
    private static final double USABLE = 0.9;

    private GpuShares() {}

    public static long forPeak(long peak) {
        return Math.max(MIN_RESERVATION, (long) (peak * HEADROOM));
    }

    /** For a unit that was never measured: an equal share for each of so many processes. */
    static long guess(GpuInventory inventory, int processes) {
        long memory =
                inventory.devices().stream().mapToLong(Device::memory).min().orElse(0);
        return memory == 0
                ? 0
                : Math.max(MIN_GUESS, (long) (USABLE
                        * memory
                        / Math.ceil((double) processes / inventory.devices().size())));
    }

    /** With that share, or with whole GPUs if none can hold it. */
    static long fitting(GpuInventory inventory, WorkItem work, long bytes) {
        return inventory.slots(work.request().withMemory(bytes), 1) > 0 ? bytes : 0;
    }
}
