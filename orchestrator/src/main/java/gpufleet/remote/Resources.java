package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;

/** The scripts and the agent's jar, which the build puts beside these classes. */
public final class Resources {
    private static final Map<String, String> TEXTS = new ConcurrentHashMap<>();

    private Resources() {}

    public static byte[] bytes(String name) {
        try (InputStream in = Objects.requireNonNull(Resources.class.getResourceAsStream(name), name)) {
            return in.readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    public static String text(String name) {
        return TEXTS.computeIfAbsent(name, key -> new String(bytes(key), UTF_8));
    }
}
