package gpufleet.nightly;

import gpufleet.model.Program;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/** Runs the NOTIFY command, beside the configuration, with the notice on its standard input. */
public final class Notifier {
    private static final Duration LIMIT = Duration.ofMinutes(5);

    private Notifier() {}

    /** @param facts variables for the command */
    public static void send(String command, Path conf, String notice, Map<String, String> facts) throws IOException {
        Path input = Files.writeString(Files.createTempFile("gpufleet", ".notice"), notice);
        try {
            // From the environment, since a webhook's URL must not show in a message about this process.
            ProcessBuilder bash = new ProcessBuilder("bash", "--norc", "-c", "eval \"$GPUFLEET_NOTIFY\"")
                    .directory(conf.toAbsolutePath().toFile().getParentFile())
                    .redirectInput(input.toFile());

            bash.environment().putAll(facts);
            bash.environment().put("GPUFLEET_NOTIFY", command);
            bash.environment()
                    .put("GPUFLEET_SUBJECT", notice.lines().findFirst().orElse(""));
            Program.Answer answer = Program.ask(bash, LIMIT);
            if (answer.status() != 0) {
                throw new IOException("exit status " + answer.status() + " " + answer.complaint());
            }
        } finally {
            Files.delete(input);
        }
    }
}
