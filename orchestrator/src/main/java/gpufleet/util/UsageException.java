package gpufleet.util;

/** A mistake in the command line or the configuration, found before anything was started. */
public final class UsageException extends RuntimeException {
    public static final int EXIT = 2;

    public UsageException(String message) {
        super(message);
    }
}
