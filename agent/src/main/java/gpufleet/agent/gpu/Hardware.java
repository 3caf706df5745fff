package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Recipe.Suite;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What a probe found: the cards that we may use, or why there are none.
 *
 * @param remark what the user should know of how they were chosen; empty if nothing
 */
public record Hardware(Presence presence, String detail, List<Device> devices, String remark) {
    /** For a backend that needs no device. */
    public static final Hardware NOT_NEEDED = new Hardware(Presence.PRESENT, "", List.of(), "");

    public static Hardware of(Presence presence, List<Device> devices, String remark) {
        return new Hardware(
                presence, describe(devices.stream().map(Device::card).toList()), devices, remark);
    }

    public static String describe(List<Card> cards) {
        Map<String, Integer> counts = new LinkedHashMap<>();
        cards.forEach(card -> counts.merge(card.model(), 1, Integer::sum));
        List<String> models = new ArrayList<>();
        counts.forEach((model, count) -> models.add((count > 1 ? count + " × " : "") + model));
        return String.join(", ", models);
    }

    static Hardware absent(String why) {
        return new Hardware(Presence.ABSENT, why, List.of(), "");
    }

    static Hardware broken(String why) {
        return new Hardware(Presence.BROKEN, why, List.of(), "");
    }

    public List<Card> cards() {
        return devices.stream().map(Device::card).toList();
    }

    /** The devices that could serve the demand. CUDA may show a process only one MIG slice. */
    public List<Device> suiting(Demand demand) {
        List<Device> large = new ArrayList<>();
        List<Device> whole = new ArrayList<>();
        for (Device device : demand.gpus() == 0 ? List.<Device>of() : devices) {
            if (device.memory() == 0 || device.memory() >= demand.memory()) {
                large.add(device);
                if (!device.slice()) {
                    whole.add(device);
                }
            }
        }
        return demand.gpus() == 1 || (demand.gpus() == Suite.ALL_GPUS && whole.isEmpty()) ? large : whole;
    }

    /** How many devices it takes. A unit that cannot be confined to its cards could use any, so it takes them all. */
    public int count(Demand demand) {
        if (devices.isEmpty() || demand.gpus() == 0) {
            return 0;
        } else if (!devices.get(0).confined()) {
            return Math.max(demand.gpus(), devices.size());
        }
        return demand.gpus() == Suite.ALL_GPUS
                ? (int) Math.max(
                        1, devices.stream().filter(device -> !device.slice()).count())
                : demand.gpus();
    }

    /** How many such units would fit side by side with nothing else running. */
    public int lanes(Demand demand, int jobs) {
        List<Device> suiting = suiting(demand);
        int count = count(demand);
        if (suiting.size() < count) {
            return 0;
        }
        long room =
                suiting.stream().mapToLong(device -> Slots.room(device, demand)).sum();
        return demand.exclusive() ? 1 : count == 0 ? jobs : (int) Math.min(jobs, room / count);
    }
}
