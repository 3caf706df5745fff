package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Mode;
import gpufleet.model.BadUsage;
import gpufleet.model.Plan;
import gpufleet.plan.Manner;
import gpufleet.report.Screen;
import java.io.IOException;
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
    private static final int MOST = Mode.LARGEST_SEED;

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

    @Option(names = "--fail-on-flaky", description = "Make the run red if a test passes only on a retry.")
    private boolean failOnFlaky;

    @Option(
            names = "--repeat",
            paramLabel = "N",
            description = "Every test must pass N times running, with no retries.")
    private int repeat = 1;

    @Option(names = "--fail-fast", description = "Start nothing more, on any server, once a test has failed for good.")
    private boolean failFast;

    @Option(
            names = "--seed",
            paramLabel = "N",
            description = "The seed that tests are given, in place of the recipe's.")
    private @Nullable Integer seed;

    @Option(names = "--detach", description = "Start the servers and leave; 'attach' gives the result.")
    private boolean detach;

    @Override
    public Integer call() throws IOException {
        checkRange("--jobs", jobs, 1);
        checkRange("--retries", retries, 0);
        checkRange("--repeat", repeat, 1);
        checkRange("--seed", seed, 1);
        if (detach && files.wanted()) {
            throw new BadUsage("--detach leaves before there is a result; give --json, --junit or --html to 'attach'");
        }
        files.check();
        if (!targets.dryRun) {
            files.removeStale();
        }
        Manner manner = new Manner(jobs, retries, repeat, failFast, failOnFlaky, seed, false);
        Plan plan = targets.plan(workspace, choice.request(Goal.TEST, targets, manner), choice);
        if (targets.dryRun) {
            return 0;
        }
        Attendance run = new Attendance(workspace, workspace.store().create(plan), Screen.standard(workspace.out()));
        return detach ? run.detach() : run.finish(files);
    }

    static void checkRange(String option, @Nullable Integer value, int least) {
        if (value != null && (value < least || value > MOST)) {
            throw new BadUsage(option + " must be from " + least + " to " + MOST + ", not " + value);
        }
    }
}
