package gpufleet.agent.host;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.Objects;

/** A private temporary folder that closing removes. */
public record Scratch(Path path) implements AutoCloseable {

    /** Under the system's temporary folder: a home may be slow, and too long a path for MPI's sockets. */
    public static Scratch create() throws IOException {
        Path wanted = Path.of(System.getenv().getOrDefault("TMPDIR", "/tmp"));
        boolean usable = wanted.isAbsolute() && Files.isDirectory(wanted);
        return new Scratch(Files.createTempDirectory(usable ? wanted : Path.of("/tmp"), "gpufleet-"));
    }

    public Scratch child(String name) throws IOException {
        return new Scratch(Files.createDirectory(path.resolve(name)));
    }

    /** Removes what it can: clean-up never changes a verdict. */
    @Override
    public void close() {
        remove(path.toFile());
    }

    private static void remove(File file) {
        if (!file.delete() && Files.isDirectory(file.toPath(), LinkOption.NOFOLLOW_LINKS)) {
            file.setWritable(true);
            for (File child : Objects.requireNonNullElse(file.listFiles(), new File[0])) {
                remove(child);
            }
            file.delete();
        }
    }
}
