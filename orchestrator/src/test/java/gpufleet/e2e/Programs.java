package gpufleet.e2e;

import static org.assertj.core.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/** Outside programs that tests use. Without one, its tests are skipped by name; in CI they fail. */
final class Programs {
    private Programs() {}

    static Path require(String name) {
        Optional<Path> found = Stream.of((System.getenv("PATH") + ":/usr/sbin").split(":"))
                .map(dir -> Path.of(dir, name))
                .filter(Files::isExecutable)
                .findFirst();
        require(name, found.isPresent());
        return found.orElseThrow();
    }

    static void require(String name, boolean present) {
        if (!present && System.getenv("CI") != null) {
            fail(name + " is not installed, and CI skips nothing");
        } else if (!present) {
            System.err.println("Skipping a test: " + name + " is not installed");
            abort(name + " is not installed");
        }
    }
}
