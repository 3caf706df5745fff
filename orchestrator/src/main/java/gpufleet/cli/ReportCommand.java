package gpufleet.cli;

import gpufleet.model.RunResult;
import gpufleet.model.Story;
import gpufleet.report.Screen;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "report", description = "Report a run again from its record here, without contacting a server.")
final class ReportCommand implements Callable<Integer> {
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
        RunResult result = run.result();
        Story story = workspace.story(run, result);
        workspace.summary(run, result, Screen.standard(workspace.out())).print(story);
        files.write(story, workspace.pageOf(run, story));
        return result.verdict().exit();
    }
}
