package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Words;
import gpufleet.config.Durations;
import gpufleet.model.BadUsage;
import gpufleet.plan.Manner;
import gpufleet.plan.Planner;
import gpufleet.plan.Request;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "nightly",
        description = "The unattended run: silent when green, and otherwise a short notice, which NOTIFY gets too.")
final class NightlyCommand implements Callable<Integer> {
    enum Notify {
        TROUBLE,
        CHANGE,
        ALWAYS
    }

    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private ReportFiles files = new ReportFiles();

    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Option(names = "--backend", split = ",", paramLabel = "NAME", description = "Only these backends.")
    private List<String> backends = new ArrayList<>();

    @Option(
            names = "--notify",
            paramLabel = "WHEN",
            description = "trouble (the default); change, also for a green run in which something changed; or always.")
    private Notify when = Notify.TROUBLE;

    @Option(
            names = "--budget",
            paramLabel = "TIME",
            description = "Triage and bisect new failures for at most this long, such as 45m.")
    private @Nullable String budget;

    @Option(
            names = "--install",
            paramLabel = "HH:MM",
            description = "Put this command into your crontab, to run daily at that time.")
    private @Nullable String install;

    @Option(names = "--uninstall", description = "Take it out again.")
    private boolean uninstall;

    @Override
    public Integer call() throws IOException {
        String typed = budget;
        Duration time = typed == null
                ? Duration.ZERO
                : Durations.parse(typed)
                        .orElseThrow(() -> new BadUsage("--budget takes " + Durations.FORMS + ", not '" + typed + "'"));
        if (uninstall && install != null) {
            throw new BadUsage("--install cannot go with --uninstall");
        } else if (uninstall) {
            new Installation(workspace).remove();
            return 0;
        }
        Request request = new Request(
                Goal.TEST,
                servers,
                backends,
                List.of(),
                List.of(),
                List.of(),
                true,
                List.of(),
                false,
                Manner.UNATTENDED);
        if (install != null) {
            files.check();
            new Installation(workspace).add(install, new Planner(workspace.lab(), request).addresses(), options());
            return 0;
        }
        return new Night(workspace, files, when).run(request, time);
    }

    private List<String> options() {
        List<String> words = new ArrayList<>(files.options());
        servers.forEach(server -> words.add("--server=" + server));
        backends.forEach(backend -> words.add("--backend=" + backend));
        words.addAll(when == Notify.TROUBLE ? List.of() : List.of("--notify=" + Words.of(when)));
        words.addAll(budget == null ? List.of() : List.of("--budget=" + budget));
        return words;
    }
}
