package gpufleet.agent.gpu;

import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.LongPredicate;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Tells, from reading to reading, other people's use of one card from ours. In a container the driver's process ids mean
 * nothing, so what cannot be traced counts as theirs only if it was there while we ran nothing.
 */
public final class Tenancy {
    /** One bad answer from a busy driver proves nothing. */
    private static final int MISSES_TO_FAIL = 2;

    private final Device device;
    private volatile Load load = Load.NONE;
    private Set<Long> residents = Set.of();
    private @Nullable Long firstErrors;
    private long untraced;
    private long ours;
    private int misses;

    public Tenancy(Device device) {
        this.device = device;
    }

    public Device device() {
        return device;
    }

    public Load load() {
        return load;
    }

    /** The bytes in use that are nobody else's, by the last reading. */
    public long ours() {
        return ours;
    }

    /** Whether another reading must say if the card has failed. */
    public boolean doubtful() {
        return misses > 0 && load.failure() == null;
    }

    public void withdraw(String why) {
        load = new Load(0, List.of(), Objects.requireNonNullElse(load.failure(), why), load.serial() + 1);
    }

    /**
     * @param quiet whether none of our units ran on it during the reading
     * @param own whether a process is known to be ours
     * @param visible whether a process can be seen from here
     */
    public void update(Reading reading, boolean quiet, LongPredicate own, LongPredicate visible) {
        Reading.Gauge gauge = reading.gauges().get(device.gauge());
        if (!well(gauge, reading.complaint()) || gauge == null) {
            return;
        }
        List<Reading.User> strangers = new ArrayList<>();
        long traced = 0;
        // The tool does not say on which slice a process is.
        for (Reading.User user : device.slice() ? List.<Reading.User>of() : reading.users()) {
            if (user.gauge().equals(device.gauge()) && own.test(user.pid())) {
                traced += user.bytesKnown();
            } else if (user.gauge().equals(device.gauge())
                    && (quiet || residents.contains(user.pid()) || visible.test(user.pid()))) {
                strangers.add(user);
            }
        }
        long theirs = strangers.stream().mapToLong(Reading.User::bytesKnown).sum();
        long rest = device.slice() || gauge.used() == null ? 0 : Math.max(0, gauge.used() - theirs - traced);
        untraced = quiet ? rest : Math.min(untraced, rest);
        residents = strangers.stream().map(Reading.User::pid).collect(Collectors.toSet());
        ours = traced + rest - untraced;
        load = new Load(theirs + untraced, strangers, null, load.serial() + 1);
    }

    private boolean well(Reading.@Nullable Gauge gauge, String complaint) {
        misses = gauge == null ? misses + 1 : 0;
        if (misses >= MISSES_TO_FAIL) {
            withdraw(complaint.isEmpty() ? "the driver no longer lists it" : complaint);
        } else if (gauge != null) {
            firstErrors = Objects.requireNonNullElse(firstErrors, gauge.errors());
            if (gauge.errors() > firstErrors) {
                withdraw("it has new uncorrected memory errors");
            }
        }
        return load.failure() == null;
    }
}
