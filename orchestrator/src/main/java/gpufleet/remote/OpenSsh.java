package gpufleet.remote;

import gpufleet.agent.protocol.Status;
import gpufleet.model.Program;
import java.io.IOException;
import java.time.Duration;
import java.util.List;

/** Asks the OpenSSH client's programs what JSch gets wrong: the meaning of the user's configuration and known hosts. */
final class OpenSsh {
    private static final Duration LIMIT = Duration.ofSeconds(30);

    private OpenSsh() {}

    static Program.Answer ask(List<String> words) throws ServerProblem {
        try {
            return Program.ask(new ProcessBuilder(words), LIMIT);
        } catch (IOException e) {
            throw new ServerProblem(Status.UNREACHABLE, e.getMessage() + "; a working OpenSSH client is needed");
        }
    }
}
