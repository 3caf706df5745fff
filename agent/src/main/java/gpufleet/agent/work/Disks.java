package gpufleet.agent.work;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Status;
import java.nio.file.Path;
import java.util.Optional;

/** Tells a full disk from a failure of the code under test. */
final class Disks {
    private static final long FULL = 1 << 20;

    /** A compiler removes what it could not finish, so some room may be back by the time we look. */
    private static final long LOW = 1 << 30;

    private static final String NO_SPACE = "No space left on device";
    private static final String QUOTA = "Disk quota exceeded";

    private Disks() {}

    /** @param said the end of a failed command's output */
    static void check(String said, Path... folders) throws CannotGoOn {
        for (Path folder : folders) {
            long room = folder.toFile().getUsableSpace();
            if (room < (said.contains(NO_SPACE) ? LOW : FULL) && folder.toFile().getTotalSpace() > 0) {
                throw full("the disk that holds " + folder + " is full");
            }
        }
        if (said.contains(QUOTA)) {
            throw full("the account's disk quota is used up");
        }
    }

    /** The fault that an exception comes down to. */
    static Optional<Event.Fault> faultIn(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String message = String.valueOf(cause.getMessage());
            if (cause instanceof CannotGoOn known) {
                return Optional.of(known.fault());
            } else if (cause.getCause() == null && (message.contains(NO_SPACE) || message.contains(QUOTA))) {
                return Optional.of(full(message).fault());
            }
        }
        return Optional.empty();
    }

    private static CannotGoOn full(String what) {
        return new CannotGoOn(Status.DISK_FULL, what + "; free some space, as 'gpufleet clean' does");
    }
}
