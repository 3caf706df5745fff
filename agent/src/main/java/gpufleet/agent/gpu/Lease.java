package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Card;
import java.nio.channels.FileLock;
import java.util.List;

/** Cards, or shares of them, that one unit holds. */
public record Lease(Demand demand, List<Device> devices, List<FileLock> locks) {
    public List<Card> cards() {
        return devices.isEmpty()
                ? List.of()
                : devices.stream().map(Device::card).toList();
    }
}
