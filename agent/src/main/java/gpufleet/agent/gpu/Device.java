package gpufleet.agent.gpu;

import gpufleet.agent.protocol.GpuInfo;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/**
 * A GPU as something to lease.
 *
 * @param id the same for everyone on the machine; its UUID if it has one
 * @param parentId the id under which its vendor's tool reports on it, which for a MIG slice is its parent's
 * @param exclusive whether its compute mode admits one process alone
 * @param visibleId what stands for it in a mask: its id, or Slurm's own word for it
 */
public record Device(GpuInfo info, Vendor vendor, String id, String parentId, boolean exclusive, String visibleId) {
    public Device(GpuInfo info, Vendor vendor, String id, String parentId, boolean exclusive) {
        this(info, vendor, id, parentId, exclusive, id);
    }

    Device withVisibleId(String word) {
        return new Device(info, vendor, id, parentId, exclusive, word);
    }

    static Device unpinnable(GpuInfo info, Vendor vendor, int index) {
        String id = info.model().replaceAll("\\W", "") + "-" + index;
        return new Device(info, vendor, id, id, false);
    }

    public static List<String> ids(List<Device> devices) {
        List<String> ids = new ArrayList<>();
        for (Device device : devices) {
            ids.add(device.id());
        }
        return ids;
    }

    public boolean isPinnable() {
        return info.uuid() != null;
    }

    public boolean isMigSlice() {
        return !id.equals(parentId);
    }

    /** In bytes; 0 if unknown. */
    public long memory() {
        return Objects.requireNonNullElse(info.memory(), 0L);
    }

    @Override
    public String toString() {
        return info.model() + (isPinnable() ? " (" + id + ")" : "");
    }
}
