package gpufleet.cli;

import gpufleet.app.RunSession;
import gpufleet.cli.options.GlobalOptions;
import gpufleet.cli.options.ReportOptions;
import gpufleet.cli.options.RunIdArgument;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "attach", description = "Follow a run to its end, and report it. Nothing runs twice.")
final class AttachCommand implements Callable<Integer> {
    @Mixin
    private GlobalOptions global = new GlobalOptions();

    @Mixin
    private RunIdArgument runId = new RunIdArgument();

    @Mixin
    private ReportOptions reports = new ReportOptions();

    @Override
    public Integer call() throws IOException {
        RunSession run = runId.open(global);
        reports.files().check();
        reports.files().removeStale();
        return global.console().finish(run, reports.files());
    }
}
