package gpufleet.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** A process that a test started, with its output in files. */
record Started(Process process, Path outFile, Path errFile) {

    String out() {
        return read(outFile);
    }

    String err() {
        return read(errFile);
    }

    /** Waits for its end, and checks the exit code. */
    Started exits(int expected) throws InterruptedException {
        assertThat(exit()).as("exit code, after:%n%s%s", out(), err()).isEqualTo(expected);
        return this;
    }

    int exit() throws InterruptedException {
        assertThat(process.waitFor(4, TimeUnit.MINUTES))
                .as("ended in time, after:%n%s%s", out(), err())
                .isTrue();
        return process.exitValue();
    }

    private static String read(Path file) {
        try {
            return new String(Files.readAllBytes(file), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
