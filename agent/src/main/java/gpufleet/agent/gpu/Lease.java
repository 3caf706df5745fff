package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Card;
import java.io.IOException;
import java.nio.channels.FileLock;
import java.util.List;

/** Cards, or shares of them, that one unit holds. */
public final class Lease {
    private final Demand demand;
    private final List<Device> devices;
    private final List<FileLock> locks;

    Lease(Demand demand, List<Device> devices, List<FileLock> locks) {
        this.demand = demand;
        this.devices = devices;
        this.locks = locks;
    }

    public Demand demand() {
        return demand;
    }

    public List<Device> devices() {
        return devices;
    }

    public List<Card> cards() {
        return devices.stream().map(Device::card).toList();
    }

    void release() throws IOException {
        LeaseFile.release(locks);
    }
}
