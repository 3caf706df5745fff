package gpufleet.model;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.time.Duration;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Runs a program on this machine, with no input unless it is redirected, for its answer. */
public final class Program {
    private Program() {}

    /** @param text its output, without the last line's end */
    public record Answer(int status, String text, String complaint) {}

    /** @throws IOException if it cannot be started, or gives no answer within the limit */
    public static Answer ask(ProcessBuilder program, Duration limit) throws IOException {
        Process process = program.start();
        process.getOutputStream().close();
        try {
            Future<String> complaint =
                    Aside.run(() -> new String(process.getErrorStream().readAllBytes(), UTF_8));
            return Aside.run(() -> {
                        String text = new String(process.getInputStream().readAllBytes(), UTF_8);
                        return new Answer(
                                process.waitFor(),
                                text.endsWith("\n") ? text.substring(0, text.length() - 1) : text,
                                complaint.get().strip());
                    })
                    .get(limit.toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException | ExecutionException | TimeoutException e) {
            process.destroyForcibly();
            throw new IOException(String.join(" ", program.command()) + " gave no answer", e);
        }
    }
}
