package gpufleet.cli;

import gpufleet.app.BenchSession;
import gpufleet.app.ReportFiles;
import gpufleet.app.RunSession;
import gpufleet.cli.options.BaseCommand;
import gpufleet.cli.options.OverrideOptions;
import gpufleet.cli.options.PlaceOptions;
import gpufleet.cli.options.SourceOptions;
import gpufleet.plan.RunOptions;
import gpufleet.report.BenchReport;
import gpufleet.report.PlanText;
import gpufleet.util.Text;
import gpufleet.util.UsageException;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "bench",
        description = {
            "Compare the recipe's metrics, or else the tests' times, between two commits, run in turns on the same GPU.",
            "Exits 1 only for a slowdown beyond both the noise and the tolerance."
        })
final class BenchCommand extends BaseCommand {
    private static final int MIN_ROUNDS = 3;

    @Parameters(paramLabel = "TEST", description = "A test's name, a glob with * and ?, a CLASS or CLASS#method.")
    private List<String> tests = new ArrayList<>();

    @Option(names = "--against", required = true, paramLabel = "REF", description = "The commit to compare with.")
    private String against = "";

    @Option(
            names = "--rounds",
            paramLabel = "N",
            description = "How often each commit is measured. Default: ${DEFAULT-VALUE}.")
    private int rounds = 10;

    @Option(
            names = "--tolerance",
            paramLabel = "PERCENT",
            description =
                    "How much longer a test may take. A metric has its own in the recipe. Default: ${DEFAULT-VALUE}.")
    private String tolerance = "5";

    @Option(names = "--json", paramLabel = "FILE", description = "Write the comparison as JSON.")
    private @Nullable Path json;

    @Mixin
    private SourceOptions source = new SourceOptions();

    @Mixin
    private PlaceOptions places = new PlaceOptions();

    @Mixin
    private OverrideOptions overrides = new OverrideOptions();

    @Override
    public Integer call() throws IOException {
        RunCommand.checkRange("--rounds", rounds, MIN_ROUNDS);
        if (!tolerance.matches("\\d{1,4}(\\.\\d+)?%?")) {
            throw new UsageException("--tolerance takes a percentage, such as 5, not '" + tolerance + "'");
        }
        ReportFiles files = ReportFiles.ofJson(json);
        files.check();
        files.removeStale();
        Optional<BenchSession.Result> done = new BenchSession(
                        workspace(),
                        rounds,
                        Double.parseDouble(tolerance.replace("%", "")) / 100,
                        line -> out().println(Text.line(line)))
                .run(
                        places.request(tests, true, RunOptions.of(null, overrides.overrides())),
                        source.source(this, false),
                        against);
        if (done.isEmpty()) {
            return Verdict.CANCELLED.exitCode();
        }
        BenchSession.Result result = done.get();
        for (RunSession run : result.failed()) {
            out().println(Text.line("\nAt " + PlanText.source(run.record().plan()) + ", the tests did not all pass:")
                    .strip());
            plainConsole().summary(run).printProblems();
        }
        BenchReport report = new BenchReport(
                result.before(),
                result.after(),
                result.comparison(),
                result.failed().isEmpty());
        report.lines().forEach(out()::println);
        ReportFiles.write(json, report::writeJson);
        return report.verdict().exitCode();
    }
}
