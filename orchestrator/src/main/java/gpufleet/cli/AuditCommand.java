package gpufleet.cli;

import gpufleet.app.AuditSession;
import gpufleet.app.RunSource;
import gpufleet.audit.AuditResult;
import gpufleet.cli.options.BaseCommand;
import gpufleet.util.Text;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "audit",
        description = "Check, test by test, that gpufleet gives the answers that each suite's plain command gives.")
final class AuditCommand extends BaseCommand {
    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Option(names = "--backend", split = ",", paramLabel = "NAME", description = "Only these backends.")
    private List<String> backends = new ArrayList<>();

    @Option(names = "--suite", split = ",", paramLabel = "NAME", description = "Only these suites.")
    private List<String> suites = new ArrayList<>();

    @Option(names = "--ref", paramLabel = "REF", description = "A branch, tag or commit, in place of BRANCH.")
    private @Nullable String ref;

    @Override
    public Integer call() throws IOException {
        Optional<AuditResult> result = new AuditSession(workspace(), console(), line -> out().println(Text.line(line)))
                .run(servers, backends, suites, RunSource.at(ref));
        if (result.isEmpty()) {
            out().println("The audit was cancelled.");
            return Verdict.CANCELLED.exitCode();
        }
        out().println();
        result.get().lines().forEach(out()::println);
        return result.get().agrees() ? 0 : Verdict.INCOMPLETE.exitCode();
    }
}
