package gpufleet.agent.util;

/** A hash that is the same on every JVM and well mixed. It guards against accident only; the JDK's digests are slow to start. */
public final class Hashes {
    private Hashes() {}

    public static long of(String text, int salt) {
        long hash = salt;
        for (int i = 0; i < text.length(); i++) {
            hash = (hash + text.charAt(i) + 1) * 0x9E3779B97F4A7C15L;
            hash ^= hash >>> 29;
        }
        return hash;
    }
}
