package gpufleet.agent.work;

import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.Usage;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Notices a suite that has stopped using its card. A library that finds CUDA broken may fall back to the CPU and pass. Quick
 * units slip between two readings, so only those count that were seen before and ran long enough to be seen again.
 */
final class Sightings {
    private static final double LONG_ENOUGH_SECONDS = 3;

    private final @Nullable Costs costs;
    private volatile boolean seen;
    private volatile @Nullable String missed;

    Sightings(@Nullable Costs costs) {
        this.costs = costs;
    }

    void add(Work work, Usage usage) {
        if (Boolean.TRUE.equals(usage.onCard())) {
            seen = true;
        } else if (usage.onCard() != null && usage.seconds() >= LONG_ENOUGH_SECONDS && costs != null) {
            Costs past = costs;
            work.parts().stream()
                    .filter(part -> past.gpuMemory(part.unit()) != null)
                    .findFirst()
                    .ifPresent(part -> missed = part.unit());
        }
    }

    /** @param whole whether all of the suite ran here. A part of it may be just the part that needs no card */
    void conclude(String key, boolean whole, Journal journal) throws IOException {
        String message = key + ": nothing was seen on the card, though '" + missed + "' was in an earlier run;"
                + " it may have fallen back to the CPU. If the suite needs no card now, give it gpus = 0";
        if (!seen && missed != null) {
            journal.add(whole ? new Event.Fault(Status.GPU_UNUSED, message, null) : new Event.Notice(message));
        }
    }
}
