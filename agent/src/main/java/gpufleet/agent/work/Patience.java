package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Load;
import gpufleet.agent.gpu.Slots.Obstacle;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.time.Duration;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;

/** Says what work is waiting for, while others keep it from every card, and gives it up at the limit. */
final class Patience {
    /** Cards change hands between runs all the time. */
    private static final Duration WORTH_SAYING = Duration.ofSeconds(1);

    private final Duration limit;
    private final Function<Device, Load> loads;
    private final Journal journal;
    private final Map<Vendor, Long> since = new EnumMap<>(Vendor.class);
    private final Set<Vendor> said = EnumSet.noneOf(Vendor.class);

    Patience(Duration limit, Function<Device, Load> loads, Journal journal) {
        this.limit = limit;
        this.loads = loads;
        this.journal = journal;
    }

    /** If so, the round's work with that demand is dropped. It gets no result, so that a pool can move it. */
    boolean runsOut(Round round, Demand demand, Obstacle obstacle) throws IOException {
        if (obstacle == Obstacle.WITHDRAWN) {
            drop(round, demand, Status.GPU_FAULT, "too few working cards are left");
            return true;
        }
        Vendor vendor = round.hardware().devices().get(0).vendor();
        long waited = System.nanoTime() - since.computeIfAbsent(vendor, key -> System.nanoTime());
        if (waited > limit.toNanos()) {
            String mend = "; GPU_WAIT sets how long to wait, and a suite with gpu-memory needs only that much free";
            drop(
                    round,
                    demand,
                    Status.GPU_BUSY,
                    "after waiting " + limit.toSeconds() + " s, " + cause(round, demand, obstacle) + mend);
            return true;
        } else if (waited > WORTH_SAYING.toNanos() && said.add(vendor)) {
            journal.enter(Phase.GPU_WAIT, cause(round, demand, obstacle));
        }
        return false;
    }

    void served(Round round) throws IOException {
        Vendor vendor = round.hardware().devices().get(0).vendor();
        since.remove(vendor);
        if (said.remove(vendor)) {
            journal.enter(Phase.TEST, round.key());
        }
    }

    private void drop(Round round, Demand demand, Status status, String why) throws IOException {
        int units = round.backlog().drop(work -> work.demand().equals(demand));
        journal.add(new Event.Fault(
                status, round.key() + ": " + units + (units == 1 ? " unit" : " units") + " did not run: " + why, null));
    }

    private String cause(Round round, Demand demand, Obstacle obstacle) {
        return obstacle == Obstacle.OTHER_RUNS
                ? "another gpufleet run holds the cards"
                : round.hardware().suiting(demand).stream()
                        .filter(device -> loads.apply(device).bytes() > 0
                                || !loads.apply(device).users().isEmpty())
                        .map(device -> loads.apply(device).describe(device))
                        .collect(Collectors.joining("; "));
    }
}
