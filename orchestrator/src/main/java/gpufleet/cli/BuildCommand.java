package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.app.ReportFiles;
import gpufleet.app.RunSession;
import gpufleet.cli.options.BaseCommand;
import gpufleet.cli.options.FilterOptions;
import gpufleet.cli.options.TargetOptions;
import gpufleet.plan.RunOptions;
import gpufleet.plan.RunRequest;
import gpufleet.util.UsageException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "build-remote", description = "Bring every server to one commit, and build what is out of date.")
final class BuildCommand extends BaseCommand {
    @Mixin
    private TargetOptions targets = new TargetOptions();

    @Option(names = "--full", description = "Run every build step, up to date or not.")
    private boolean full;

    @Option(
            names = "--step",
            split = ",",
            paramLabel = "NAME",
            description = "Run just these steps, up to date or not.")
    private List<String> steps = new ArrayList<>();

    @Option(names = "--clean", description = "Remove what builds made, and build from nothing.")
    private boolean clean;

    @Option(names = "--detach", description = "Start the servers and leave; 'attach' gives the result.")
    private boolean detach;

    @Override
    public Integer call() throws IOException {
        if ((full || clean) && !steps.isEmpty()) {
            throw new UsageException((full ? "--full" : "--clean") + " runs every step, so it cannot go with --step");
        }
        RunRequest request = new RunRequest(
                Goal.BUILD,
                targets.servers,
                targets.backends,
                List.of(),
                List.of(),
                List.of(),
                false,
                steps,
                full,
                RunOptions.ofBuild(false, clean));
        RunSession run = targets.create(this, request, new FilterOptions());
        return run == null ? 0 : detach ? console().detach(run) : console().finish(run, ReportFiles.NONE);
    }
}
