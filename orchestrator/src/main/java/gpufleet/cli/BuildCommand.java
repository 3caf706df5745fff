package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.model.BadUsage;
import gpufleet.model.Plan;
import gpufleet.plan.Manner;
import gpufleet.plan.Request;
import gpufleet.report.Screen;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "build-remote", description = "Bring every server to one commit, and build what is out of date.")
final class BuildCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private Targets targets = new Targets();

    @Option(names = "--full", description = "Run every build step, up to date or not.")
    private boolean full;

    @Option(
            names = "--step",
            split = ",",
            paramLabel = "NAME",
            description = "Run just these steps, up to date or not.")
    private List<String> steps = new ArrayList<>();

    @Option(names = "--detach", description = "Start the servers and leave; 'attach' gives the result.")
    private boolean detach;

    @Override
    public Integer call() throws IOException {
        if (full && !steps.isEmpty()) {
            throw new BadUsage("--full runs every step, so it cannot go with --step");
        }
        Request request = new Request(
                Goal.BUILD,
                targets.servers,
                targets.backends,
                List.of(),
                List.of(),
                List.of(),
                false,
                steps,
                full,
                Manner.USUAL);
        Plan plan = targets.plan(workspace, request, new TestChoice());
        if (targets.dryRun) {
            return 0;
        }
        Attendance run = new Attendance(workspace, workspace.store().create(plan), Screen.standard(workspace.out()));
        return detach ? run.detach() : run.finish(new ReportFiles());
    }
}
