package gpufleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Event.Built;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.model.BadUsage;
import gpufleet.model.NearMiss;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerState;
import gpufleet.model.Verdict;
import gpufleet.report.Progress;
import gpufleet.report.Text;
import gpufleet.run.Errand;
import gpufleet.run.Logs;
import gpufleet.run.Supervisor;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "logs",
        description = "Print the output of what failed in a run, or of the tests or steps that you name.")
final class LogsCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Option(names = "--backend", split = ",", paramLabel = "NAME", description = "Only these backends.")
    private List<String> backends = new ArrayList<>();

    @Option(names = "--test", paramLabel = "TEST", description = "These tests, even if they passed; '*' for all.")
    private List<String> tests = new ArrayList<>();

    @Option(names = "--build", description = "The build steps, even if they succeeded.")
    private boolean build;

    private record Titled(Log log, String title) {}

    @Override
    public Integer call() throws IOException {
        RunRecord run = choice.open(workspace);
        List<String> names = run.states().stream().map(ServerState::name).toList();
        for (String server : servers) {
            if (!names.contains(server)) {
                throw new BadUsage("the run has no server '" + server + "'" + NearMiss.hint(server, names));
            }
        }
        Supervisor.drive(run, Errand.LOOK, Progress.SILENT, workspace.supplies());
        boolean whole = true;
        int shown = 0;
        for (ServerRecord server : run.servers()) {
            if (servers.isEmpty() || servers.contains(server.state().name())) {
                List<Titled> logs = chosen(ServerResult.of(server.state()));
                whole &= print(server, logs);
                shown += logs.size();
            }
        }
        if (shown == 0) {
            workspace
                    .err()
                    .println(
                            tests.isEmpty() && !build
                                    ? "Nothing that failed left any output. --test and --build show the rest."
                                    : "Nothing of that name left any output.");
        }
        return whole ? 0 : Verdict.INCOMPLETE.exit();
    }

    /** Tests that shared a process share a log, which is shown once. */
    private List<Titled> chosen(ServerResult server) {
        Map<Integer, Titled> logs = new LinkedHashMap<>();
        for (Built step : build ? server.steps() : List.<Built>of()) {
            add(logs, step.log(), "build step " + step.step());
        }
        if (tests.isEmpty() || build) {
            server.problems().forEach(problem -> add(logs, problem.log(), problem.message()));
        }
        List<TestPattern> patterns = tests.stream().map(TestPattern::new).toList();
        for (Tested test : server.tests()) {
            boolean named = patterns.stream().anyMatch(pattern -> pattern.matches(test.name()));
            boolean wanted = patterns.isEmpty() ? !build && test.outcome().trouble() : named;
            if (wanted && (backends.isEmpty() || backends.contains(test.backend()))) {
                add(logs, test.log(), test.backend() + "/" + test.suite() + " " + test.name() + ": " + test.outcome());
            }
        }
        return List.copyOf(logs.values());
    }

    private static void add(Map<Integer, Titled> logs, @Nullable Log log, String title) {
        if (log != null) {
            logs.putIfAbsent(log.number(), new Titled(log, title));
        }
    }

    /** Returns whether all could be had. */
    private boolean print(ServerRecord server, List<Titled> logs) throws IOException {
        String absence = "it is no longer on the server";
        try {
            Logs.fetch(server, logs.stream().map(Titled::log).toList());
        } catch (IOException e) {
            absence = String.valueOf(e.getMessage());
        }
        boolean whole = true;
        for (Titled titled : logs) {
            Path file = server.log(titled.log().number());
            boolean here = Files.exists(file);
            String text = here ? new String(Files.readAllBytes(file), UTF_8) : "[not fetched: " + absence + "]";
            // A report can hold output that the process never printed.
            String own = text.contains(titled.log().tail())
                    ? ""
                    : "--- the end of this test's own output:\n" + titled.log().tail();
            workspace
                    .out()
                    .println(Text.safe("==> " + server.state().name() + " " + titled.title() + "\n" + text + own));
            whole &= here;
        }
        return whole;
    }
}
