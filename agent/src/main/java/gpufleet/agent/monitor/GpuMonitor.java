package gpufleet.agent.monitor;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.ForeignGpuUsage;
import gpufleet.agent.gpu.GpuHealth;
import gpufleet.agent.gpu.GpuProbe;
import gpufleet.agent.gpu.GpuSample;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.host.JobStoppedException;
import gpufleet.agent.host.MemorySampler;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.util.ExitStatus;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;

/** Samples the GPUs and the processes' memory while tests run, and checks a process's GPUs when it has ended. */
public final class GpuMonitor implements Closeable, GpuHealth {
    private static final long MIN_PAUSE_NANOS = 200_000_000;
    private static final long MAX_PAUSE_NANOS = 5_000_000_000L;

    /**
     * Sampling may take at most one part in this many of the monitor's time, and of the time of a process that passed.
     */
    private static final int IDLE_TO_BUSY = 10;

    private static final int UNIT_TO_CHECK = 30;

    /** A driver frees a dead process's memory within moments. */
    private static final Duration TIME_TO_FREE = Duration.ofSeconds(3);

    private final GpuSampler sampler;
    private final OpeningWatch openings;
    private final EventSink journal;
    private final MemorySampler memory = new MemorySampler();
    private final Set<ProcessGpuUsage> running = new HashSet<>();
    private final Set<ProcessGpuUsage> sinceSampleBegan = new HashSet<>();
    private final Object sampleLock = new Object();
    private final AtomicBoolean sampling = new AtomicBoolean();

    /** For the lease of each process that passed quickly, how many samples had begun when it ended. */
    private final Map<Lease, Long> unconfirmed = new ConcurrentHashMap<>();

    private volatile long samplesBegun;
    private volatile long samplesEnded;
    private volatile boolean ranUnits;
    private volatile long quickest = Long.MAX_VALUE;
    private volatile boolean closed;

    public GpuMonitor(
            Map<GpuProbe, List<Device>> monitored, RecipeShell shell, ProcessSupervisor processes, EventSink journal) {
        this.sampler = new GpuSampler(monitored, shell, processes, journal);
        this.openings = new OpeningWatch(shell);
        this.journal = journal;
    }

    /** Takes the first sample unless there is one. It must come before any lease. */
    public void start() throws IOException {
        if (samplesEnded == 0) {
            refresh();
        }
    }

    @Override
    public ForeignGpuUsage foreignUsage(Device device) {
        if (samplesEnded == 0 && !sampler.isEmpty()) {
            throw new IllegalStateException("the GPUs have not been sampled");
        }
        return sampler.foreignUsage(device);
    }

    /** The bytes in use by anyone at the last sample; 0 if unknown. */
    public long usedMemory(Device device) {
        return sampler.usedMemory(device);
    }

    public ProcessGpuUsage begin(String name, Lease lease) {
        ProcessGpuUsage process = new ProcessGpuUsage(name, lease);
        memory.add(process.meter);
        if (sampler.covers(lease.devices())) {
            lease.devices()
                    .forEach(device -> process.foreignBytesAtStart.put(
                            device.id(), foreignUsage(device).bytes()));
            synchronized (this) {
                running.add(process);
                sinceSampleBegan.add(process);
            }
        }
        return process;
    }

    /**
     * Starts to watch whether a test process opens its GPU. Returns the lines of bash that the process must run after
     * the set-up.
     */
    public String watchForOpening(ProcessGpuUsage process, String suite, Needs needs, Path tmp) throws IOException {
        return openings.begin(process, suite, needs, tmp);
    }

    /**
     * Checks the GPUs of a process that has ended. For one that passed quickly, {@link #confirm} does that later.
     *
     * @param passed whether all its tests passed. A dead GPU can make tests fail or skip
     */
    public void end(ProcessGpuUsage process, ExitStatus exit, boolean passed) throws IOException {
        memory.remove(process.meter);
        openings.end(process);
        journal.leftovers("'" + process.name + "'", process.meter.leftovers());
        synchronized (this) {
            if (!running.remove(process)) {
                return;
            }
        }
        if (!passed || !process.meter.leftovers().isEmpty() || exit.duration().toNanos() / UNIT_TO_CHECK > quickest) {
            awaitMemory(process);
        } else {
            unconfirmed.put(process.lease, samplesBegun);
        }
        ranUnits = true;
    }

    /**
     * Waits until the lease's GPUs have been sampled since its process ended, which shows that its passes came from a
     * working GPU. An extra sample for each quick process would slow the suite, so this waits for a regular one while
     * the next process starts.
     *
     * @param letGo releases the lease if other slices wait for it, and returns whether it did
     */
    public void confirm(Lease lease, BooleanSupplier letGo) throws IOException {
        Long begun = unconfirmed.remove(lease);
        if (begun != null) {
            if (letGo.getAsBoolean()) {
                awaitSampleAfter(begun);
            }
            sampleAfter(begun);
        }
    }

    /** Gives up if the regular sample is late, as when its thread has ended. */
    private synchronized void awaitSampleAfter(long begun) {
        long deadline = System.nanoTime() + 2 * pause();
        try {
            while (samplesEnded <= begun && deadline - System.nanoTime() > 0) {
                TimeUnit.NANOSECONDS.timedWait(this, deadline - System.nanoTime());
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Takes a sample now, after a process without a lease, such as a listing, may have freed a GPU. */
    public void refresh() throws IOException {
        if (!sampler.isEmpty()) {
            sampleNow();
            if (!sampling.getAndSet(true)) {
                new Thread(this::sampleUntilClosed, "gpu-monitor").start();
            }
        }
    }

    /**
     * Waits for a sample that is under way, whose command would otherwise be ended as a leftover. If no test ran, takes
     * a last one to find what a session left on the GPUs.
     */
    @Override
    public void close() throws IOException {
        synchronized (sampleLock) {
            closed = true;
        }
        memory.close();
        openings.close();
        if (!ranUnits) {
            refresh();
        }
    }

    private void awaitMemory(ProcessGpuUsage process) throws IOException {
        long deadline = System.nanoTime() + TIME_TO_FREE.toNanos();
        for (sampleNow(); unreleased(process) > ProcessGpuUsage.NOISE; sampleNow()) {
            if (System.nanoTime() - deadline > 0) {
                journal.notice((unreleased(process) >> 20) + " MiB of GPU memory did not come back after '"
                        + process.name + "'");
                return;
            }
            LockSupport.parkNanos(MIN_PAUSE_NANOS / 2);
        }
    }

    /**
     * The bytes that the ended process has not freed: those of its own processes, and new ones that belong to no
     * process.
     */
    private long unreleased(ProcessGpuUsage process) {
        long unreleased = 0;
        for (Device device : process.lease.devices()) {
            ForeignGpuUsage usage = foreignUsage(device);
            long foreign = usage.processes().stream()
                    .filter(user -> !process.pids.contains(user.pid()))
                    .mapToLong(GpuSample.GpuProcess::bytesKnown)
                    .sum();
            unreleased +=
                    Math.max(0, usage.bytes() - foreign - process.foreignBytesAtStart.getOrDefault(device.id(), 0L));
        }
        return unreleased;
    }

    /** Returns after a sample that began after this call. Concurrent callers share one sample. */
    private void sampleNow() throws IOException {
        sampleAfter(samplesBegun);
    }

    private void sampleAfter(long begun) throws IOException {
        if (samplesEnded > begun) {
            return;
        }
        synchronized (sampleLock) {
            if (samplesEnded <= begun) {
                synchronized (this) {
                    samplesBegun++;
                    sinceSampleBegan.retainAll(running);
                }
                long start = System.nanoTime();
                sampler.sample(this::recent);
                quickest = Math.min(quickest, System.nanoTime() - start);
                synchronized (this) {
                    samplesEnded = samplesBegun;
                    notifyAll();
                }
            }
        }
    }

    private synchronized List<ProcessGpuUsage> recent() {
        return List.copyOf(sinceSampleBegan);
    }

    private void sampleUntilClosed() {
        try {
            for (LockSupport.parkNanos(MIN_PAUSE_NANOS); !closed; LockSupport.parkNanos(pause())) {
                synchronized (sampleLock) {
                    if (!closed) {
                        sampleNow();
                    }
                }
            }
        } catch (IOException | JobStoppedException e) {
            // The tests' threads will get the same error, and end the job with it.
            System.err.println("the GPUs are no longer watched: " + e);
        }
    }

    private long pause() {
        return Math.max(MIN_PAUSE_NANOS, Math.min(MAX_PAUSE_NANOS, IDLE_TO_BUSY * quickest));
    }
}
