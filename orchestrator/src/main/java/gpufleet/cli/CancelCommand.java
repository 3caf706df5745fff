package gpufleet.cli;

import gpufleet.app.RunSession;
import gpufleet.cli.options.GlobalOptions;
import gpufleet.cli.options.RunIdArgument;
import gpufleet.follow.FollowMode;
import gpufleet.state.JobState;
import gpufleet.store.RunRecord;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "cancel",
        description = "Stop a run on every server. Exits 0 once all have stopped, and 3 if one cannot be reached.")
final class CancelCommand implements Callable<Integer> {
    @Mixin
    private GlobalOptions global = new GlobalOptions();

    @Mixin
    private RunIdArgument runId = new RunIdArgument();

    @Override
    public Integer call() throws IOException {
        RunSession session = runId.open(global);
        RunRecord run = session.record();
        if (!run.states().stream().allMatch(JobState::stopped)) {
            run.requestCancel();
            session.follow(FollowMode.FINISH, global.plainConsole());
        }
        if (run.result().verdict() != Verdict.CANCELLED && run.states().stream().allMatch(JobState::stopped)) {
            global.out().println("The run had already ended.");
        }
        global.plainConsole().summary(session).printVerdict();
        return run.states().stream().allMatch(JobState::stopped) ? 0 : Verdict.INCOMPLETE.exitCode();
    }
}
