package gpufleet.agent.work;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuProbe;
import gpufleet.agent.gpu.Load;
import gpufleet.agent.gpu.Reading;
import gpufleet.agent.gpu.Tenancy;
import gpufleet.agent.host.Processes;
import gpufleet.agent.protocol.Exit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;

/** Reads the cards through their vendors' tools, and says whose their memory is. */
final class Gauges {
    private final Map<GpuProbe, List<Device>> gauged;
    private final Map<String, Tenancy> tenancies = new HashMap<>();
    private final Shell shell;
    private final Processes processes;
    private final Journal journal;
    private final Set<String> withdrawn = new HashSet<>();

    Gauges(Map<GpuProbe, List<Device>> gauged, Shell shell, Processes processes, Journal journal) {
        this.gauged = gauged;
        this.shell = shell;
        this.processes = processes;
        this.journal = journal;
        gauged.values().forEach(devices -> devices.forEach(device -> tenancies.put(device.id(), new Tenancy(device))));
    }

    boolean covers(List<Device> devices) {
        return !devices.isEmpty() && tenancies.containsKey(devices.get(0).id());
    }

    boolean isEmpty() {
        return tenancies.isEmpty();
    }

    Load load(Device device) {
        Tenancy tenancy = tenancies.get(device.id());
        return tenancy == null ? Load.NONE : tenancy.load();
    }

    /**
     * Takes one reading of every card that is left, and a second if one did not answer.
     *
     * @param stays gives those that have run at any time since this call began
     */
    void read(Supplier<List<Stay>> stays) throws IOException {
        for (Map.Entry<GpuProbe, List<Device>> vendor : gauged.entrySet()) {
            List<Tenancy> cards = vendor.getValue().stream()
                    .map(device -> Objects.requireNonNull(tenancies.get(device.id())))
                    .filter(card -> card.load().failure() == null)
                    .toList();
            for (boolean again = !cards.isEmpty(); again; again = cards.stream().anyMatch(Tenancy::doubtful)) {
                read(vendor.getKey(), cards, stays);
            }
            for (Tenancy card : cards) {
                if (card.load().failure() != null && withdrawn.add(card.device().id())) {
                    journal.notice(card.device() + " failed and was withdrawn: "
                            + card.load().failure());
                }
            }
        }
    }

    private void read(GpuProbe probe, List<Tenancy> cards, Supplier<List<Stay>> running) throws IOException {
        List<String> output = new ArrayList<>();
        String query =
                probe.gaugeCommand(cards.stream().map(Tenancy::device).toList()).orElseThrow();
        Exit exit = shell.ask(query, Probes.LIMIT, output::add);
        if (exit.timedOut()) {
            cards.forEach(card -> card.withdraw("the driver's tool hung, and was " + exit.describe()));
            return;
        }
        Reading reading = probe.readGauges(output);
        List<Stay> stays = running.get();
        Set<Long> ours = new HashSet<>();
        for (Reading.User user : reading.users()) {
            Optional<Stay> owner = stays.stream()
                    .filter(stay -> stay.pids.contains(user.pid()) || stay.meter.owns(user.pid()))
                    .findFirst();
            owner.ifPresent(stay -> stay.pids.add(user.pid()));
            List<String> strays = owner.isPresent() ? List.of() : processes.endIfStray(user.pid());
            journal.leftovers("a unit that had ended, still holding GPU memory,", strays);
            if (owner.isPresent() || !strays.isEmpty()) {
                ours.add(user.pid());
            }
        }
        for (Tenancy card : cards) {
            List<Stay> tenants = stays.stream()
                    .filter(stay -> stay.lease.devices().contains(card.device()))
                    .toList();
            card.update(
                    reading,
                    tenants.isEmpty(),
                    ours::contains,
                    pid -> ProcessHandle.of(pid).isPresent());
            tenants.forEach(stay -> attribute(stay, card, reading, tenants.size() == 1));
        }
    }

    /** Where the driver names no process of ours, a unit that has the card alone is given what nobody else holds. */
    private static void attribute(Stay stay, Tenancy card, Reading reading, boolean alone) {
        List<Reading.User> own = reading.users().stream()
                .filter(user -> user.gauge().equals(card.device().gauge()) && stay.pids.contains(user.pid()))
                .toList();
        long traced = own.stream().mapToLong(Reading.User::bytesKnown).sum();
        Reading.Gauge gauge = reading.gauges().get(card.device().gauge());
        if (!own.isEmpty() || (alone && stay.pids.isEmpty() && card.ours() > Stay.NOISE)) {
            stay.seen(traced == 0 && alone ? card.ours() : traced);
        } else {
            boolean grown = card.load().bytes()
                    > stay.othersBefore.getOrDefault(card.device().id(), 0L) + Stay.NOISE;
            stay.notSeen(gauge != null
                    && gauge.used() != null
                    && !card.device().slice()
                    && card.ours() <= Stay.NOISE
                    && !grown);
        }
    }
}
