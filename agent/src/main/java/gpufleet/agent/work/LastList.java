package gpufleet.agent.work;

import gpufleet.agent.protocol.Hashes;
import gpufleet.agent.protocol.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** A copy of the file in which a suite was last listed. It is only ever a guess, which today's list must equal byte for byte. */
final class LastList {
    private final Path copy;
    private byte[] content = new byte[0];

    LastList(Path state, String key) {
        this.copy = state.resolve("list-" + Json.FORMAT + "-" + Long.toHexString(Hashes.of(key, 0)));
    }

    /** Returns whether there is one. */
    boolean restore(Path file) throws IOException {
        if (!Files.isRegularFile(copy)) {
            return false;
        }
        content = Files.readAllBytes(copy);
        Files.write(file, content);
        return true;
    }

    void keep(Path file) throws IOException {
        content = Files.readAllBytes(file);
        Files.write(copy, content);
    }

    boolean sameAs(LastList other) {
        return Arrays.equals(content, other.content);
    }
}
