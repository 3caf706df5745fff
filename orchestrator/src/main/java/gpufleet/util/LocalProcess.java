package gpufleet.util;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.util.Tasks;
import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Runs a program on this machine, with no input unless it is redirected, for its answer. */
public final class LocalProcess {
    private LocalProcess() {}

    /** @param stdout its output, without the last line's end */
    public record Output(int status, String stdout, String stderr) {}

    /** @throws IOException if it cannot be started, or gives no answer within the limit */
    public static Output run(ProcessBuilder program, Duration limit) throws IOException {
        Process process = program.start();
        process.getOutputStream().close();
        try {
            Future<String> stderr =
                    Tasks.submit(() -> new String(process.getErrorStream().readAllBytes(), UTF_8));
            return Tasks.submit(() -> {
                        String stdout = new String(process.getInputStream().readAllBytes(), UTF_8);
                        return new Output(
                                process.waitFor(),
                                stdout.endsWith("\n") ? stdout.substring(0, stdout.length() - 1) : stdout,
                                stderr.get().strip());
                    })
                    .get(limit.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException | ExecutionException | TimeoutException e) {
            process.destroyForcibly();
            throw new IOException(String.join(" ", program.command()) + " gave no answer", e);
        }
    }
}
