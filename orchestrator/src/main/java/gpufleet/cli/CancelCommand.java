package gpufleet.cli;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.app.RunSession;
import gpufleet.cli.options.RecordedRunCommand;
import gpufleet.follow.FollowMode;
import gpufleet.state.JobState;
import gpufleet.store.RunRecord;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import picocli.CommandLine.Command;

@Command(
        name = "cancel",
        description = "Stop a run on every server. Exits 0 once all have stopped, and 3 if one cannot be reached.")
final class CancelCommand extends RecordedRunCommand {
    @Override
    public Integer call() throws IOException {
        RunSession session = openRun();
        RunRecord run = session.record();
        // An agent that counts as lost may only be frozen.
        if (run.states().stream()
                .anyMatch(job ->
                        !job.stopped() || (!job.ended() && job.launchState().status() == JobStatus.LOST))) {
            run.requestCancel();
            session.follow(FollowMode.FINISH, plainConsole());
        }
        if (run.result().verdict() != Verdict.CANCELLED && run.states().stream().allMatch(JobState::stopped)) {
            out().println("The run had already ended.");
        }
        plainConsole().summary(session).printVerdict();
        return run.states().stream().allMatch(JobState::stopped) ? 0 : Verdict.INCOMPLETE.exitCode();
    }
}
