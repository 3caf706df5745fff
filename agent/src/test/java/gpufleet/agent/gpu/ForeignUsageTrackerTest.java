package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.GpuInfo;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ForeignUsageTrackerTest {
    private static final long OURS = 1;
    private static final long HIDDEN = 99;

    private final ForeignUsageTracker gpu =
            new ForeignUsageTracker(new Device(new GpuInfo("H100", "a", 100L, null), Vendor.NVIDIA, "a", "a", false));

    @Test
    void whatCannotBeTracedIsTheirsOnlyIfItWasThereWhileWeRanNothing() {
        read(true, 10, 0);
        read(false, 50, 0, user(HIDDEN, 40));
        assertThat(List.of(gpu.usage().bytes(), gpu.ownBytes())).containsExactly(10L, 40L);

        read(true, 50, 0, user(HIDDEN, 40));
        read(false, 75, 0, user(HIDDEN, 40), user(OURS, 20), user(2, 5));
        assertThat(List.of(gpu.usage().bytes(), gpu.ownBytes())).containsExactly(55L, 20L);
    }

    @Test
    void aGpuFailsAtItsSecondSilenceOrItsFirstNewError() {
        GpuSample silence = new GpuSample(Map.of(), List.of(), "GPU is lost");
        read(true, 0, 3);
        gpu.update(silence, true, pid -> false, pid -> true);
        assertThat(gpu.missedLastSample()).isTrue();
        read(true, 0, 3);
        gpu.update(silence, true, pid -> false, pid -> true);
        assertThat(gpu.usage().failure()).isNull();

        read(true, 0, 4);
        read(true, 0, 3);
        assertThat(gpu.usage().failure()).contains("memory errors");
    }

    private void read(boolean quiet, long used, long errors, GpuSample.GpuProcess... users) {
        gpu.update(
                new GpuSample(Map.of("a", new GpuSample.DeviceSample(used, errors)), List.of(users), ""),
                quiet,
                pid -> pid == OURS,
                pid -> pid != HIDDEN);
    }

    private static GpuSample.GpuProcess user(long pid, long bytes) {
        return new GpuSample.GpuProcess("a", pid, "x", bytes);
    }
}
