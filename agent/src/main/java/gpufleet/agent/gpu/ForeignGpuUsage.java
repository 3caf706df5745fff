package gpufleet.agent.gpu;

import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What is on a GPU that is not this job's.
 *
 * @param bytes all of it, displays and processes that cannot be seen included
 * @param processes those of other people's processes that can be seen
 * @param failure why the GPU was withdrawn; null while it is well
 * @param sampleNumber counts the samples
 */
public record ForeignGpuUsage(
        long bytes,
        List<GpuSample.GpuProcess> processes,
        @Nullable String failure,
        long sampleNumber) {
    public static final ForeignGpuUsage NONE = new ForeignGpuUsage(0, List.of(), null, 0);

    /** More than an idle notebook's context. */
    private static final long BUSY_THRESHOLD = 1L << 30;

    /** Whether the GPU is too much someone else's to count as whole. A desktop on it is not. */
    public boolean occupies(Device device) {
        long computing = 0;
        for (GpuSample.GpuProcess user : processes) {
            computing += user.bytesKnown();
        }
        return computing > BUSY_THRESHOLD
                || (device.exclusive() && !processes.isEmpty())
                || (device.memory() > 0 && bytes > Math.max(BUSY_THRESHOLD, device.memory() / 3));
    }

    public String describe(Device device) {
        String who = processes.stream()
                .limit(3)
                .map(user -> user.name() + " (pid " + user.pid() + ")")
                .collect(Collectors.joining(", "));
        return (bytes >> 20) + " MiB of " + device + " is held by " + (who.isEmpty() ? "others" : who);
    }
}
