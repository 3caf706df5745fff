package gpufleet.agent.gpu;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A vendor's GPUs at one moment.
 *
 * @param devices by {@link Device#parentId}; a GPU without one did not answer
 * @param errorText whatever else the tool said
 */
public record GpuSample(Map<String, DeviceSample> devices, List<GpuProcess> processes, String errorText) {
    /**
     * @param used bytes, or null if unknown
     * @param errors uncorrected memory errors since the driver was loaded
     */
    public record DeviceSample(@Nullable Long used, long errors) {}

    /** A process that computes on a GPU. */
    public record GpuProcess(
            String deviceId,
            long pid,
            String name,
            @Nullable Long bytes) {
        public long bytesKnown() {
            return Objects.requireNonNullElse(bytes, 0L);
        }
    }
}
