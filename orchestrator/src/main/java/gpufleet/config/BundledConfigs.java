package gpufleet.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.Objects;

/** The files of {@code conf/}, which the build puts in the jar. */
final class BundledConfigs {
    static final String DEFAULT = "hat";
    static final List<String> RECIPES = List.of(DEFAULT, "cmake", "maven", "pytest", "julia", "backends");

    private BundledConfigs() {}

    static String text(String file) {
        try (InputStream in =
                Objects.requireNonNull(BundledConfigs.class.getResourceAsStream("/gpufleet/conf/" + file))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
