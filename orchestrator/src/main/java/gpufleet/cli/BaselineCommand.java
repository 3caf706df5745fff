package gpufleet.cli;

import gpufleet.agent.protocol.Metric;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.cli.options.RecordedRunCommand;
import gpufleet.config.Baselines;
import gpufleet.report.HistoryText;
import gpufleet.util.Text;
import gpufleet.util.UsageException;
import gpufleet.verdict.RunResult;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "baseline",
        description = "Show a run's performance metrics beside their baselines, or accept them as the new ones.")
final class BaselineCommand extends RecordedRunCommand {
    @Option(names = "--accept", description = "Write them to gpufleet-baselines.json, beside the configuration.")
    private boolean accept;

    @Option(names = "--test", paramLabel = "TEST", description = "Only these tests.")
    private List<String> tests = new ArrayList<>();

    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        RunResult run = openRun().record().result();
        List<Metric.Baseline> measured = run.baselines(servers, TestPattern.compileAll(tests));
        if (measured.isEmpty()) {
            throw new UsageException(
                    "the run " + run.plan().run() + " has no such metrics; a suite's 'figures' says how to read them");
        }
        Path file = Baselines.fileOf(file());
        Baselines stored = Baselines.read(file);
        Map<List<String>, Double> before = stored.baselines().stream()
                .collect(Collectors.toMap(Metric.Baseline::key, Metric.Baseline::value, (first, second) -> first));
        HistoryText.table(List.of("test", "metric", "model", "value", "baseline", "change"), measured, each -> {
                    Double old = before.get(each.key());
                    return List.of(
                            each.backend() + "/" + each.suite() + " " + each.test(),
                            each.metric(),
                            each.model(),
                            Metric.format(each.value()),
                            old == null ? "none" : Metric.format(old),
                            new Metric(each.test(), each.metric(), each.model(), each.value(), old).change());
                })
                .forEach(out()::println);
        if (accept) {
            stored.writeWith(measured, file);
        }
        out().println(
                        accept
                                ? "Accepted " + Text.count(measured.size(), "baseline") + " into " + file
                                : "--accept makes these values the baselines.");
        return 0;
    }
}
