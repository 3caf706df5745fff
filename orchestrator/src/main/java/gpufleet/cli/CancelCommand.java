package gpufleet.cli;

import gpufleet.model.ServerState;
import gpufleet.model.Verdict;
import gpufleet.report.Screen;
import gpufleet.run.Errand;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "cancel",
        description = "Stop a run on every server. Exits 0 once all have stopped, and 3 if one cannot be reached.")
final class CancelCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Override
    public Integer call() throws IOException {
        RunRecord run = choice.open(workspace);
        Screen screen = new Screen(workspace.out(), null);
        if (!run.states().stream().allMatch(ServerState::stopped)) {
            run.askToCancel();
            new Attendance(workspace, run, screen).drive(Errand.FINISH);
        }
        if (run.result().verdict() != Verdict.CANCELLED && run.states().stream().allMatch(ServerState::stopped)) {
            workspace.out().println("The run had already ended.");
        }
        workspace.summary(run, run.result(), screen).printVerdict();
        return run.states().stream().allMatch(ServerState::stopped) ? 0 : Verdict.INCOMPLETE.exit();
    }
}
