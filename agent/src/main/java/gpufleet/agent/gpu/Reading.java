package gpufleet.agent.gpu;

import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A vendor's cards at one moment.
 *
 * @param gauges by {@link Device#gauge}; a card without one did not answer
 * @param complaint whatever else the tool said
 */
public record Reading(Map<String, Gauge> gauges, List<User> users, String complaint) {
    /**
     * @param used bytes, or null if unknown
     * @param errors uncorrected memory errors since the driver was loaded
     */
    public record Gauge(@Nullable Long used, long errors) {}

    /** A process that computes on a card. */
    public record User(
            String gauge, long pid, String name, @Nullable Long bytes) {
        public long bytesKnown() {
            return Objects.requireNonNullElse(bytes, 0L);
        }
    }
}
