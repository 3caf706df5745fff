package gpufleet.cli;

import gpufleet.analysis.RunReport;
import gpufleet.app.RunSession;
import gpufleet.cli.options.GlobalOptions;
import gpufleet.cli.options.ReportOptions;
import gpufleet.cli.options.RunIdArgument;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(name = "report", description = "Report a run again from its record here, without contacting a server.")
final class ReportCommand implements Callable<Integer> {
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
        RunReport report = run.report();
        global.console().print(run, report);
        run.write(reports.files(), report);
        return report.result().verdict().exitCode();
    }
}
