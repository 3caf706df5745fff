package gpufleet.cli;

import gpufleet.app.BisectSession;
import gpufleet.cli.options.BaseCommand;
import gpufleet.cli.options.RunConsole;
import gpufleet.cli.options.VariantOption;
import gpufleet.report.PlanText;
import gpufleet.triage.Bisection;
import gpufleet.util.Text;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "bisect",
        description =
                "Find the first commit at which a test fails, on the server where it does. Exits 3 if there is no one answer.")
final class BisectCommand extends BaseCommand {
    @Parameters(paramLabel = "TEST", description = "A test's name, or a pattern that matches one failing test.")
    private String test = "";

    @Option(
            names = "--good",
            paramLabel = "REF",
            description = "A commit at which it passes. Default: where it last passed on that server.")
    private @Nullable String good;

    @Option(
            names = "--bad",
            paramLabel = "REF",
            description = "A commit at which it fails. Default: the latest run's if it failed there, else BRANCH.")
    private @Nullable String bad;

    @Option(names = "--server", paramLabel = "NAME", description = "Where, if it fails on several.")
    private @Nullable String server;

    @Option(names = "--backend", paramLabel = "NAME", description = "On which backend, if it fails on several.")
    private @Nullable String backend;

    @Mixin
    private VariantOption variants = new VariantOption();

    @Option(
            names = "--repeat",
            paramLabel = "N",
            description = "How often to run it at each commit. Default: ${DEFAULT-VALUE}.")
    private int tries = Bisection.DEFAULT_TRIES;

    @Override
    public Integer call() throws IOException {
        RunCommand.checkRange("--repeat", tries, 1);
        RunConsole console = plainConsole();
        BisectSession.Result found = new BisectSession(
                        workspace(), test, good, bad, server, variants.names, backend, tries)
                .run(console, out()::println);
        if (found.culprit() != null) {
            out().println("\nThe checkouts are left where the search ended; the next run moves them.\n"
                    + Text.line(StringUtils.capitalize(found.culprit().toString())));
            return found.culprit().suspects().size() == 1 ? 0 : Verdict.INCOMPLETE.exitCode();
        } else if (found.inconclusive() != null) {
            out().println(Text.line("No answer: " + found.inconclusive()));
        } else {
            console.summary(found.run()).printProblems();
            out().println(Text.line("'" + test + "' does not fail on any server at "
                    + PlanText.source(found.run().record().plan()) + ", so there is nothing to bisect."));
        }
        return (found.cancelled() ? Verdict.CANCELLED : Verdict.INCOMPLETE).exitCode();
    }
}
