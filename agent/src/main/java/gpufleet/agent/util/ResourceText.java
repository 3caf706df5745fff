package gpufleet.agent.util;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.util.Objects;

/** Reads the scripts and sources that the agent's jar carries. */
public final class ResourceText {
    private ResourceText() {}

    /** @param name relative to the owner's package */
    public static String read(Class<?> owner, String name) throws IOException {
        try (InputStream text = Objects.requireNonNull(owner.getResourceAsStream(name))) {
            return new String(text.readAllBytes(), UTF_8);
        }
    }
}
