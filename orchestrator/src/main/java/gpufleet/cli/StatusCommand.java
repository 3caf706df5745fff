package gpufleet.cli;

import gpufleet.app.RunSession;
import gpufleet.cli.options.RecordedRunCommand;
import gpufleet.report.PlanText;
import gpufleet.report.progress.StatusLine;
import gpufleet.store.RunRecord;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import picocli.CommandLine.Command;

@Command(
        name = "status",
        description = "Show how far each server has got. Exits with the verdict, which is 3 while there is none.")
final class StatusCommand extends RecordedRunCommand {
    @Override
    public Integer call() throws IOException {
        RunSession session = openRun();
        RunRecord run = session.record();
        checkIsRunAskedFor(session);
        session.refresh();
        out().println(PlanText.headline(run.plan()));
        StatusLine.all(run.states(), session.timings(), false).forEach(out()::println);
        RunResult result = session.result();
        if (result.running()) {
            out().println("RUNNING: to follow it, " + session.attachCommand());
            return Verdict.INCOMPLETE.exitCode();
        }
        plainConsole().summary(session).printVerdict();
        return result.verdict().exitCode();
    }
}
