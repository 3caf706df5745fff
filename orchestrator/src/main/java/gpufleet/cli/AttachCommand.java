package gpufleet.cli;

import gpufleet.app.RunSession;
import gpufleet.cli.options.RecordedRunCommand;
import gpufleet.cli.options.ReportOptions;
import java.io.IOException;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "attach", description = "Follow a run to its end, and report it. Nothing runs twice.")
final class AttachCommand extends RecordedRunCommand {
    @Mixin
    private ReportOptions reports = new ReportOptions();

    @Override
    public Integer call() throws IOException {
        RunSession run = openRun();
        reports.files().check();
        reports.files().removeStale();
        checkIsRunAskedFor(run);
        return console().finish(run, reports.files());
    }
}
