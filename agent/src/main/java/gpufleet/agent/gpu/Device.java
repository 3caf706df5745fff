package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Card;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * A card as something to lease.
 *
 * @param id the same for everyone on the machine; its UUID if it has one
 * @param gauge the id under which its vendor's tool reports on it, which for a MIG slice is its parent's
 * @param exclusive whether its compute mode admits one process alone
 * @param inMask what stands for it in a mask: its id, or Slurm's own word for it
 */
public record Device(Card card, Vendor vendor, String id, String gauge, boolean exclusive, String inMask) {
    public Device(Card card, Vendor vendor, String id, String gauge, boolean exclusive) {
        this(card, vendor, id, gauge, exclusive, id);
    }

    Device called(String word) {
        return new Device(card, vendor, id, gauge, exclusive, word);
    }

    static Device unconfined(Card card, Vendor vendor, int index) {
        String id = card.model().replaceAll("\\W", "") + "-" + index;
        return new Device(card, vendor, id, id, false);
    }

    public static List<String> ids(List<Device> devices) {
        List<String> ids = new ArrayList<>();
        for (Device device : devices) {
            ids.add(device.id());
        }
        return ids;
    }

    public boolean confined() {
        return card.uuid() != null;
    }

    public boolean slice() {
        return !id.equals(gauge);
    }

    /** In bytes; 0 if unknown. */
    public long memory() {
        return Objects.requireNonNullElse(card.memory(), 0L);
    }

    @Override
    public String toString() {
        return card.model() + (confined() ? " (" + id + ")" : "");
    }
}
