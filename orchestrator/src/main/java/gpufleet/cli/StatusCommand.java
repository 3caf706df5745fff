package gpufleet.cli;

import gpufleet.app.RunSession;
import gpufleet.cli.options.GlobalOptions;
import gpufleet.cli.options.RunIdArgument;
import gpufleet.report.PlanText;
import gpufleet.report.progress.StatusLine;
import gpufleet.store.RunRecord;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "status",
        description = "Show how far each server has got. Exits with the verdict, which is 3 while there is none.")
final class StatusCommand implements Callable<Integer> {
    @Mixin
    private GlobalOptions global = new GlobalOptions();

    @Mixin
    private RunIdArgument runId = new RunIdArgument();

    @Override
    public Integer call() throws IOException {
        RunSession session = runId.open(global);
        RunRecord run = session.record();
        session.refresh();
        global.out().println(PlanText.headline(run.plan()));
        StatusLine.all(run.states(), session.timings(), false).forEach(global.out()::println);
        RunResult result = run.result();
        if (result.running()) {
            global.out().println("RUNNING: to follow it, " + session.attachCommand());
            return Verdict.INCOMPLETE.exitCode();
        }
        global.plainConsole().summary(session).printVerdict();
        return result.verdict().exitCode();
    }
}
