package gpufleet.cli;

import gpufleet.model.RunResult;
import gpufleet.model.Verdict;
import gpufleet.report.PlanText;
import gpufleet.report.Progress;
import gpufleet.report.Screen;
import gpufleet.report.StatusLine;
import gpufleet.run.Errand;
import gpufleet.run.Supervisor;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "status",
        description = "Show how far each server has got. Exits with the verdict, which is 3 while there is none.")
final class StatusCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Override
    public Integer call() throws IOException {
        RunRecord run = choice.open(workspace);
        Supervisor.drive(run, Errand.LOOK, Progress.SILENT, workspace.supplies());
        workspace.out().println(PlanText.headline(run.plan()));
        StatusLine.all(run.states(), workspace.store().past(), false).forEach(workspace.out()::println);
        RunResult result = run.result();
        if (result.running()) {
            workspace
                    .out()
                    .println("RUNNING: to follow it, "
                            + workspace
                                    .rerun()
                                    .command("attach", List.of(run.plan().run())));
            return Verdict.INCOMPLETE.exit();
        }
        workspace.summary(run, result, new Screen(workspace.out(), null)).printVerdict();
        return result.verdict().exit();
    }
}
