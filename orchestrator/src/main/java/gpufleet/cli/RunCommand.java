package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.model.BadUsage;
import gpufleet.model.Plan;
import gpufleet.plan.Request;
import gpufleet.report.Screen;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "run-all-servers",
        aliases = "run",
        description = "Bring every server to one commit, build it, run every backend's suites and report.")
final class RunCommand implements Callable<Integer> {
    private static final int MOST = 9999;

    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private Targets targets = new Targets();

    @Mixin
    private TestChoice choice = new TestChoice();

    @Mixin
    private ReportFiles files = new ReportFiles();

    @Option(names = "--jobs", paramLabel = "N", description = "The most units at once on a server, in place of JOBS.")
    private @Nullable Integer jobs;

    @Option(names = "--retries", paramLabel = "N", description = "How often to try a failed test again.")
    private @Nullable Integer retries;

    @Option(names = "--detach", description = "Start the servers and leave; 'attach' gives the result.")
    private boolean detach;

    @Override
    public Integer call() throws IOException {
        checkRange("--jobs", jobs, 1);
        checkRange("--retries", retries, 0);
        if (detach && files.wanted()) {
            throw new BadUsage("--detach leaves before there is a result; give --json or --junit to 'attach'");
        }
        files.check();
        if (!targets.dryRun) {
            files.removeStale();
        }
        Request request = new Request(
                Goal.TEST,
                targets.servers,
                targets.backends,
                choice.suites,
                choice.tests,
                List.of(),
                false,
                jobs,
                retries);
        Plan plan = targets.plan(workspace, request, choice.noBuild);
        if (targets.dryRun) {
            return 0;
        }
        Attendance run = new Attendance(workspace, workspace.store().create(plan), Screen.standard(workspace.out()));
        return detach ? run.detach() : run.finish(files);
    }

    private static void checkRange(String option, @Nullable Integer value, int least) {
        if (value != null && (value < least || value > MOST)) {
            throw new BadUsage(option + " must be from " + least + " to " + MOST + ", not " + value);
        }
    }
}
