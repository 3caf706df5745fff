package gpufleet.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A command that a test started, with its output in files. It has no process if it runs in the test's JVM. */
public record ChildProcess(Process process, Future<Integer> status, Path outFile, Path errFile) {

    public String out() {
        return read(outFile);
    }

    public String err() {
        return read(errFile);
    }

    /** Waits for its end, and checks the exit code. */
    public ChildProcess exits(int expected) throws InterruptedException {
        assertThat(exit()).as("exit code, after:%n%s%s", out(), err()).isEqualTo(expected);
        return this;
    }

    public int exit() throws InterruptedException {
        return exitWithin(Duration.ofMinutes(4));
    }

    public int exitWithin(Duration limit) throws InterruptedException {
        try {
            return status.get(limit.toSeconds(), TimeUnit.SECONDS);
        } catch (ExecutionException | TimeoutException e) {
            throw new AssertionError("it did not end, after:\n" + out() + err(), e);
        }
    }

    private static String read(Path file) {
        try {
            return new String(Files.readAllBytes(file), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
