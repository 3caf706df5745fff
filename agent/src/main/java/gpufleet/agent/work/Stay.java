package gpufleet.agent.work;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.host.Host;
import gpufleet.agent.host.Meter;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Usage;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** One process's time on its cards, and what the readings showed of it there. */
final class Stay {
    /** Less than any CUDA or HIP context, and more than a driver's own wandering. */
    static final long NOISE = 128 << 20;

    final Meter meter = new Meter();
    final String name;
    final Lease lease;
    final long began = System.currentTimeMillis();

    /** By device, the bytes that were other people's when it began. */
    final Map<String, Long> othersBefore = new HashMap<>();

    final Set<Long> pids = ConcurrentHashMap.newKeySet();
    private volatile long gpuPeak;
    private volatile @Nullable Boolean onCard;
    private volatile boolean unsure;

    Stay(String name, Lease lease) {
        this.name = name;
        this.lease = lease;
    }

    /** @param bytes on one card; 0 if the driver does not say */
    void seen(long bytes) {
        onCard = true;
        gpuPeak = Math.max(gpuPeak, bytes);
    }

    /** @param sure false if the card held memory that could have been its own */
    void notSeen(boolean sure) {
        unsure |= !sure;
        onCard = Objects.requireNonNullElse(onCard, false);
    }

    boolean wasSeen() {
        return Boolean.TRUE.equals(onCard);
    }

    Usage usage(int process, double seconds, List<Figure> figures) {
        List<String> cards =
                Device.ids(lease.devices().stream().filter(Device::confined).toList());
        return new Usage(
                process,
                began,
                seconds,
                cards,
                meter.peak(),
                gpuPeak == 0 ? null : gpuPeak,
                (wasSeen() || !unsure) ? onCard : null,
                figures.isEmpty() ? null : figures,
                Host.NODE);
    }
}
