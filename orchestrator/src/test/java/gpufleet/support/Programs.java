package gpufleet.support;

import static org.assertj.core.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Optional;
import java.util.stream.Stream;

/** Outside programs that tests use. Without one, its tests are skipped by name; in CI they fail. */
public final class Programs {
    private Programs() {}

    public static Path require(String name) {
        Optional<Path> found = Stream.of((System.getenv("PATH") + ":/usr/sbin").split(":"))
                .map(dir -> Path.of(dir, name))
                .filter(Files::isExecutable)
                .findFirst();
        require(name, found.isPresent());
        return found.orElseThrow();
    }

    public static void require(String name, boolean present) {
        if (!present && System.getenv("CI") != null) {
            fail(name + " is not installed, and CI skips nothing");
        } else if (!present) {
            System.err.println("Skipping a test: " + name + " is not installed");
            abort(name + " is not installed");
        }
    }

    /** A PATH with all of the system's programs but those that the pattern matches. */
    public static String pathWithout(Sandbox box, String pattern) throws IOException {
        Path folder = Files.createTempDirectory(
                box.root, "path", PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwxr-xr-x")));
        for (Path program : Sandbox.children(Path.of("/usr/bin"))) {
            if (!program.getFileName().toString().matches(pattern)) {
                Files.createSymbolicLink(folder.resolve(program.getFileName()), program);
            }
        }
        return box.bin + ":" + folder;
    }

    /** Containers often forbid it, so here even CI skips the test. */
    public static void requireMounts(Sandbox box) throws Exception {
        if (box.bash("unshare -m mount -t tmpfs none /tmp").exit() != 0) {
            System.err.println("Skipping a test: this account cannot mount a small disk");
            abort("this account cannot mount a small disk");
        }
    }
}
