package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Status;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Asks the OpenSSH client's programs what JSch gets wrong: the meaning of the user's configuration and known hosts. */
final class OpenSsh {
    private static final int LIMIT_SECONDS = 30;

    private OpenSsh() {}

    record Answer(int status, List<String> lines, String complaint) {}

    static Answer ask(List<String> words) throws ServerProblem {
        Process process;
        try {
            process = new ProcessBuilder(words)
                    .redirectInput(new File("/dev/null"))
                    .start();
        } catch (IOException e) {
            throw new ServerProblem(Status.UNREACHABLE, "cannot run " + words.get(0) + "; install the OpenSSH client");
        }
        try {
            Future<String> complaint =
                    Background.run(() -> new String(process.getErrorStream().readAllBytes(), UTF_8));
            return Background.run(() -> {
                        List<String> lines = process.inputReader(UTF_8).lines().toList();
                        return new Answer(
                                process.waitFor(), lines, complaint.get().strip());
                    })
                    .get(LIMIT_SECONDS, TimeUnit.SECONDS);
        } catch (InterruptedException | ExecutionException | TimeoutException e) {
            process.destroyForcibly();
            throw new ServerProblem(Status.UNREACHABLE, String.join(" ", words) + " gave no answer");
        }
    }
}
