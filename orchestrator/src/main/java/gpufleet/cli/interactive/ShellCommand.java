package gpufleet.cli.interactive;

import gpufleet.agent.protocol.Session;
import gpufleet.app.RunSource;
import gpufleet.plan.RunOptions;
import gpufleet.plan.RunRequest;
import gpufleet.report.ConsoleOutput;
import java.io.IOException;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "shell",
        description = "Sync and build, then open bash on a server with a test's set-up, environment and GPU lease.")
public final class ShellCommand extends SessionCommand {
    @Parameters(paramLabel = "SERVER", description = "Where.")
    private String server = "";

    @Option(names = "--gpus", paramLabel = "N", description = "How many GPUs to lease, or 'all'. Default: 1.")
    private String gpus = "1";

    @Override
    public Integer call() throws IOException {
        // Without a terminal, bash reads its commands from the input.
        Session session = ConsoleOutput.isTerminal()
                ? new Session(Session.Kind.SHELL, List.of(), gpuCount(gpus))
                : new Session(Session.Kind.COMMAND, List.of("bash"), gpuCount(gpus));
        RunRequest request = request(List.of(server), List.of(), RunOptions.DEFAULT);
        RunSource code = source.source(this, noBuild);
        return exitCode(launcher().run(firstOnly(request, code), code, session, List.of(), this::runAttached));
    }
}
