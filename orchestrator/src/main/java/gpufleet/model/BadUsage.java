package gpufleet.model;

/** A mistake in the command line or the configuration, found before anything was started. */
public final class BadUsage extends RuntimeException {
    public static final int EXIT = 2;

    public BadUsage(String message) {
        super(message);
    }
}
