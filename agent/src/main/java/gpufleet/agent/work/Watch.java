package gpufleet.agent.work;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuProbe;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Load;
import gpufleet.agent.gpu.Reading;
import gpufleet.agent.host.MemorySampler;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Stopped;
import gpufleet.agent.protocol.Exit;
import java.io.Closeable;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Function;

/** Keeps an eye on the cards and on the units' memory while tests run, and looks at a unit's cards when it has ended. */
final class Watch implements Closeable, Function<Device, Load> {
    private static final long LEAST_PAUSE_NANOS = 200_000_000;
    private static final long LONGEST_PAUSE_NANOS = 5_000_000_000L;

    /** The tool may take at most this small a part of the time: of the watch's, and of a unit that went well. */
    private static final int IDLE_TO_BUSY = 10;

    private static final int UNIT_TO_CHECK = 30;

    /** A driver frees a dead process's memory within moments. */
    private static final Duration TIME_TO_FREE = Duration.ofSeconds(3);

    private final Gauges gauges;
    private final Journal journal;
    private final MemorySampler memory = new MemorySampler();
    private final Set<Stay> running = new HashSet<>();
    private final Set<Stay> sinceReadingBegan = new HashSet<>();
    private final Object reading = new Object();
    private volatile long readingsBegun;
    private volatile long quickest = Long.MAX_VALUE;
    private volatile boolean closed;

    Watch(Map<GpuProbe, List<Device>> gauged, Shell shell, Processes processes, Journal journal) throws IOException {
        this.gauges = new Gauges(gauged, shell, processes, journal);
        this.journal = journal;
        if (!gauges.isEmpty()) {
            readAfresh();
            new Thread(this::keepReading, "cards").start();
        }
    }

    @Override
    public Load apply(Device device) {
        return gauges.load(device);
    }

    /** Why one of its cards was withdrawn, if one was. */
    Optional<String> failure(Lease lease) {
        for (Device device : lease.devices()) {
            if (apply(device).failure() != null) {
                return Optional.of(device + " failed: " + apply(device).failure());
            }
        }
        return Optional.empty();
    }

    /** Whether someone else's job has come onto its cards. */
    boolean intruded(Lease lease) {
        return lease.devices().stream().anyMatch(device -> apply(device).occupies(device));
    }

    Stay begin(String name, Lease lease) {
        Stay stay = new Stay(name, lease);
        memory.add(stay.meter);
        if (gauges.covers(lease.devices())) {
            lease.devices()
                    .forEach(device ->
                            stay.othersBefore.put(device.id(), apply(device).bytes()));
            synchronized (this) {
                running.add(stay);
                sinceReadingBegan.add(stay);
            }
        }
        return stay;
    }

    /**
     * After a unit that passed quickly, the next regular reading does the looking.
     *
     * @param passed whether all its tests did. A dead card makes tests fail, and skip
     */
    void end(Stay stay, Exit exit, boolean passed) throws IOException {
        memory.remove(stay.meter);
        journal.leftovers("'" + stay.name + "'", stay.meter.leftovers());
        synchronized (this) {
            if (!running.remove(stay)) {
                return;
            }
        }
        if (!passed || !stay.meter.leftovers().isEmpty() || exit.took().toNanos() / UNIT_TO_CHECK > quickest) {
            awaitMemory(stay);
        }
    }

    /** One last look finds what the last quick units left. */
    @Override
    public void close() throws IOException {
        closed = true;
        memory.close();
        if (!gauges.isEmpty()) {
            readAfresh();
        }
    }

    private void awaitMemory(Stay stay) throws IOException {
        long deadline = System.nanoTime() + TIME_TO_FREE.toNanos();
        for (readAfresh(); kept(stay) > Stay.NOISE; readAfresh()) {
            if (System.nanoTime() - deadline > 0) {
                journal.notice((kept(stay) >> 20) + " MiB of GPU memory did not come back after '" + stay.name + "'");
                return;
            }
            LockSupport.parkNanos(LEAST_PAUSE_NANOS / 2);
        }
    }

    /** What its processes still hold, and what no process accounts for and was not there before. */
    private long kept(Stay stay) {
        long kept = 0;
        for (Device device : stay.lease.devices()) {
            Load load = apply(device);
            long strangers = load.users().stream()
                    .filter(user -> !stay.pids.contains(user.pid()))
                    .mapToLong(Reading.User::bytesKnown)
                    .sum();
            kept += Math.max(0, load.bytes() - strangers - stay.othersBefore.getOrDefault(device.id(), 0L));
        }
        return kept;
    }

    /** Returns after a reading that began after the call. Units that end together share one. */
    private void readAfresh() throws IOException {
        long seen = readingsBegun;
        synchronized (reading) {
            if (readingsBegun == seen) {
                synchronized (this) {
                    readingsBegun = seen + 1;
                    sinceReadingBegan.retainAll(running);
                }
                long start = System.nanoTime();
                gauges.read(this::recent);
                quickest = Math.min(quickest, System.nanoTime() - start);
            }
        }
    }

    private synchronized List<Stay> recent() {
        return List.copyOf(sinceReadingBegan);
    }

    private void keepReading() {
        try {
            for (LockSupport.parkNanos(LEAST_PAUSE_NANOS); !closed; LockSupport.parkNanos(pause())) {
                readAfresh();
            }
        } catch (IOException | Stopped e) {
            // The units meet the same trouble, and end the job with it.
            System.err.println("the cards are no longer watched: " + e);
        }
    }

    private long pause() {
        return Math.max(LEAST_PAUSE_NANOS, Math.min(LONGEST_PAUSE_NANOS, IDLE_TO_BUSY * quickest));
    }
}
