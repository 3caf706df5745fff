package gpufleet.agent.gpu;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileLock;
import java.nio.file.Path;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Who holds which of a server's cards and locks, and whether a demand can be met now. A card must be free three ways:
 * of this job's units, of other runs' leases, and of other people's processes. It never blocks, and is not safe for two threads.
 */
public final class Slots implements Closeable {
    /** A card that another run has just left still looks busy, so a place in the queue lasts for a few more readings. */
    private static final int READINGS_OF_GRACE = 3;

    private final Path folder;
    private final Function<Device, Load> loads;
    private final Map<String, LeaseFile> files = new HashMap<>();
    private final Map<String, Integer> held = new HashMap<>();
    private final Set<String> locked = new HashSet<>();
    private final List<Lease> leases = new ArrayList<>();
    private @Nullable Place place;

    /** Why a demand cannot be met. */
    public enum Obstacle {
        /** One of its locks is taken. */
        LOCK,
        OWN_UNITS,
        OTHER_RUNS,
        OTHER_PEOPLE,
        /** Too few of its cards are left. */
        WITHDRAWN
    }

    /** Exactly one of the two is there. */
    public record Answer(@Nullable Lease lease, @Nullable Obstacle obstacle) {
        static Answer refused(Obstacle obstacle) {
            return new Answer(null, obstacle);
        }
    }

    /** @param serial of the reading at which another run was last in the way */
    private record Place(Demand demand, List<Device> devices, long arrival, long serial) {}

    public Slots(Path folder, Function<Device, Load> loads) {
        this.folder = folder;
        this.loads = loads;
    }

    /** Takes the least used cards, so that a low limit on jobs spreads over them. */
    public Answer take(Hardware hardware, Demand demand) throws IOException {
        if (!Collections.disjoint(locked, demand.locks())) {
            return Answer.refused(Obstacle.LOCK);
        }
        int count = hardware.count(demand);
        if (!leases.isEmpty() && (demand.exclusive() || leases.get(0).demand().exclusive())) {
            return Answer.refused(Obstacle.OWN_UNITS);
        } else if (count == 0) {
            return grant(new Lease(demand, List.of(), List.of()));
        }
        List<Device> well = new ArrayList<>(hardware.suiting(demand));
        well.removeIf(device -> loads.apply(device).failure() != null);
        well.sort(Comparator.<Device>comparingInt(this::held)
                .thenComparingLong(device -> loads.apply(device).bytes()));
        return well.size() < count ? Answer.refused(Obstacle.WITHDRAWN) : choose(hardware, well, count, demand);
    }

    public void giveBack(Lease lease) throws IOException {
        leases.remove(lease);
        locked.removeAll(lease.demand().locks());
        for (Device device : lease.devices()) {
            held.put(device.id(), held(device) - granules(device, lease.demand()));
        }
        lease.release();
    }

    /** For when nothing waits for other runs any more. */
    public void leaveQueue() throws IOException {
        if (place != null) {
            place = null;
            for (LeaseFile file : files.values()) {
                file.leaveQueue();
            }
        }
    }

    @Override
    public void close() throws IOException {
        for (LeaseFile file : files.values()) {
            file.close();
        }
    }

    /** How many such units the empty card holds. */
    static int room(Device device, Demand demand) {
        return LeaseFile.WHOLE / granules(device, demand);
    }

    private Answer choose(Hardware hardware, List<Device> well, int count, Demand demand) throws IOException {
        long arrival = place == null ? now() : place.arrival();
        List<Device> taken = new ArrayList<>();
        List<FileLock> locks = new ArrayList<>();
        int ours = 0;
        int leased = 0;
        for (int i = 0; i < well.size() && taken.size() < count; i++) {
            Device device = well.get(i);
            if (!oursAllow(device, demand)) {
                ours += peopleAllow(device, demand, 0) || !loadIsKnown(device) ? 1 : 0;
                continue;
            }
            List<FileLock> got = lock(device, demand, arrival);
            if (got.isEmpty() && device.vendor() != Vendor.CPU) {
                leased++;
            } else if (peopleAllow(device, demand, held(device))) {
                taken.add(device);
                locks.addAll(got);
            } else {
                LeaseFile.release(got);
                ours += peopleAllow(device, demand, 0) ? 1 : 0;
            }
        }
        if (taken.size() == count) {
            taken.sort(Comparator.comparingInt(hardware.devices()::indexOf));
            if (place != null && place.devices().contains(taken.get(0))) {
                leaveQueue();
            }
            return grant(new Lease(demand, taken, locks));
        }
        LeaseFile.release(locks);
        return refuse(well, demand, arrival, count - taken.size() - leased, ours);
    }

    /** @param missing how many cards it would still lack if other runs gave theirs back */
    private Answer refuse(List<Device> well, Demand demand, long arrival, int missing, int ours) throws IOException {
        if (missing > ours) {
            return Answer.refused(graceIsOver(demand, well) ? Obstacle.OTHER_PEOPLE : Obstacle.OTHER_RUNS);
        } else if (missing > 0) {
            return Answer.refused(Obstacle.OWN_UNITS);
        }
        if (place == null || isFor(place, demand, well)) {
            place = new Place(demand, well, arrival, loads.apply(well.get(0)).serial());
            for (Device device : well) {
                file(device).queue(arrival);
            }
        }
        return Answer.refused(Obstacle.OTHER_RUNS);
    }

    /** Returns whether the demand is now without a place. */
    private boolean graceIsOver(Demand demand, List<Device> well) throws IOException {
        if (place == null || !isFor(place, demand, well)) {
            return true;
        }
        if (loads.apply(well.get(0)).serial() >= place.serial() + READINGS_OF_GRACE) {
            leaveQueue();
        }
        return place == null;
    }

    private static boolean isFor(Place place, Demand demand, List<Device> well) {
        return place.demand().equals(demand) && place.devices().contains(well.get(0));
    }

    private Answer grant(Lease lease) {
        leases.add(lease);
        locked.addAll(lease.demand().locks());
        for (Device device : lease.devices()) {
            held.put(device.id(), held(device) + granules(device, lease.demand()));
        }
        return new Answer(lease, null);
    }

    /** A device without a UUID may be any of the other cards under another name. */
    private boolean oursAllow(Device device, Demand demand) {
        for (Lease lease : leases) {
            if (!lease.devices().isEmpty() && lease.devices().get(0).confined() != device.confined()) {
                return false;
            }
        }
        return held(device) + granules(device, demand) <= LeaseFile.WHOLE;
    }

    /** While we hold all of a card, what looks like other people's may be our own, inside a container. */
    private boolean loadIsKnown(Device device) {
        return held(device) < LeaseFile.WHOLE;
    }

    /** A share that nearly fills the card asks no more than a whole card would. */
    private boolean peopleAllow(Device device, Demand demand, int granulesHeld) {
        Load load = loads.apply(device);
        boolean fits = granules(device, demand) < LeaseFile.WHOLE
                && load.bytes() + granulesHeld * device.memory() / LeaseFile.WHOLE + demand.memory() <= device.memory();
        return fits || (granulesHeld == 0 && !load.occupies(device));
    }

    private List<FileLock> lock(Device device, Demand demand, long arrival) throws IOException {
        return device.vendor() == Vendor.CPU ? List.of() : file(device).take(granules(device, demand), arrival);
    }

    private LeaseFile file(Device device) throws IOException {
        LeaseFile file = files.get(device.id());
        if (file == null) {
            try {
                file = new LeaseFile(folder, device.id());
            } catch (IOException e) {
                throw new IOException("cannot lease a card in " + folder + " (" + e + "); check LEASE_DIR", e);
            }
            files.put(device.id(), file);
        }
        return file;
    }

    private int held(Device device) {
        return held.getOrDefault(device.id(), 0);
    }

    private static int granules(Device device, Demand demand) {
        boolean whole =
                demand.memory() == 0 || demand.memory() >= device.memory() || device.exclusive() || demand.exclusive();
        return whole ? LeaseFile.WHOLE : (int) ((demand.memory() * LeaseFile.WHOLE - 1) / device.memory()) + 1;
    }

    /** In microseconds, which two runs are unlikely to share. */
    private static long now() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }
}
