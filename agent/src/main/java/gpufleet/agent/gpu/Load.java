package gpufleet.agent.gpu;

import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What is on a card that is not this job's.
 *
 * @param bytes all of it, displays and processes that cannot be seen included
 * @param users those of other people's processes that can be seen
 * @param failure why the card was withdrawn; null while it is well
 * @param serial counts the readings
 */
public record Load(
        long bytes, List<Reading.User> users, @Nullable String failure, long serial) {
    public static final Load NONE = new Load(0, List.of(), null, 0);

    /** More than an idle notebook's context. */
    private static final long A_JOB = 1L << 30;

    /** Whether the card is too much someone else's to count as whole. A desktop on it is not. */
    public boolean occupies(Device device) {
        long computing = 0;
        for (Reading.User user : users) {
            computing += user.bytesKnown();
        }
        return computing > A_JOB
                || (device.exclusive() && !users.isEmpty())
                || (device.memory() > 0 && bytes > device.memory() / 3);
    }

    public String describe(Device device) {
        String who = users.stream()
                .limit(3)
                .map(user -> user.name() + " (pid " + user.pid() + ")")
                .collect(Collectors.joining(", "));
        return (bytes >> 20) + " MiB of " + device + " is held by " + (who.isEmpty() ? "others" : who);
    }
}
