package gpufleet.cli;

import gpufleet.report.Screen;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "attach", description = "Follow a run to its end, and report it. Nothing runs twice.")
final class AttachCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Mixin
    private ReportFiles files = new ReportFiles();

    @Override
    public Integer call() throws IOException {
        RunRecord run = choice.open(workspace);
        files.check();
        files.removeStale();
        return new Attendance(workspace, run, Screen.standard(workspace.out())).finish(files);
    }
}
