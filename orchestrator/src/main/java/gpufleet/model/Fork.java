package gpufleet.model;

/** @param location a git URL or, if {@code onThisMachine}, an absolute path */
public record Fork(String location, boolean onThisMachine) {

    /** The text without any password or token in a URL. */
    public static String redact(String text) {
        return text.replaceAll("(https?://)[^/@\\s]+@", "$1").replaceAll("(://[^/@:\\s]+):[^/@\\s]+@", "$1@");
    }

    @Override
    public String toString() {
        return redact(location);
    }
}
