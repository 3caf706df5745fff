package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Card;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class TenancyTest {
    private static final long OURS = 1;
    private static final long HIDDEN = 99;

    private final Tenancy card =
            new Tenancy(new Device(new Card("H100", "a", 100L, null), Vendor.NVIDIA, "a", "a", false));

    @Test
    void whatCannotBeTracedIsTheirsOnlyIfItWasThereWhileWeRanNothing() {
        read(true, 10, 0);
        read(false, 50, 0, user(HIDDEN, 40));
        assertThat(List.of(card.load().bytes(), card.ours())).containsExactly(10L, 40L);

        read(true, 50, 0, user(HIDDEN, 40));
        read(false, 75, 0, user(HIDDEN, 40), user(OURS, 20), user(2, 5));
        assertThat(List.of(card.load().bytes(), card.ours())).containsExactly(55L, 20L);
    }

    @Test
    void aCardFailsAtItsSecondSilenceOrItsFirstNewError() {
        Reading silence = new Reading(Map.of(), List.of(), "GPU is lost");
        read(true, 0, 3);
        card.update(silence, true, pid -> false, pid -> true);
        assertThat(card.doubtful()).isTrue();
        read(true, 0, 3);
        card.update(silence, true, pid -> false, pid -> true);
        assertThat(card.load().failure()).isNull();

        read(true, 0, 4);
        read(true, 0, 3);
        assertThat(card.load().failure()).contains("memory errors");
    }

    private void read(boolean quiet, long used, long errors, Reading.User... users) {
        card.update(
                new Reading(Map.of("a", new Reading.Gauge(used, errors)), List.of(users), ""),
                quiet,
                pid -> pid == OURS,
                pid -> pid != HIDDEN);
    }

    private static Reading.User user(long pid, long bytes) {
        return new Reading.User("a", pid, "x", bytes);
    }
}
