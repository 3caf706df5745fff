package gpufleet.cli;

import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.config.Baselines;
import gpufleet.model.BadUsage;
import gpufleet.model.RunResult;
import gpufleet.report.HistoryText;
import gpufleet.report.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "baseline",
        description = "Show a run's performance figures beside their baselines, or accept them as the new ones.")
final class BaselineCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Option(names = "--accept", description = "Write them to gpufleet-baselines.json, beside the configuration.")
    private boolean accept;

    @Option(names = "--test", paramLabel = "TEST", description = "Only these tests.")
    private List<String> tests = new ArrayList<>();

    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        RunResult run = choice.open(workspace).result();
        List<Figure.Baseline> measured = measured(run);
        if (measured.isEmpty()) {
            throw new BadUsage(
                    "the run " + run.plan().run() + " has no such figures; a suite's 'figures' says how to read them");
        }
        Path file = Baselines.fileOf(workspace.file());
        Baselines stored = Baselines.read(file);
        Map<List<String>, Double> before = stored.baselines().stream()
                .collect(Collectors.toMap(Figure.Baseline::key, Figure.Baseline::value, (first, second) -> first));
        HistoryText.table(List.of("test", "figure", "model", "value", "baseline", "change"), measured, each -> {
                    Double old = before.get(each.key());
                    return List.of(
                            each.backend() + "/" + each.suite() + " " + each.test(),
                            each.figure(),
                            each.model(),
                            Figure.text(each.value()),
                            old == null ? "none" : Figure.text(old),
                            new Figure(each.test(), each.figure(), each.model(), each.value(), old).change());
                })
                .forEach(workspace.out()::println);
        if (accept) {
            stored.writeWith(measured, file);
        }
        workspace
                .out()
                .println(
                        accept
                                ? "Accepted " + Text.count(measured.size(), "baseline") + " into " + file
                                : "--accept makes these values the baselines.");
        return 0;
    }

    /** Where several servers have one model, their median. */
    private List<Figure.Baseline> measured(RunResult run) {
        List<TestPattern> patterns = TestPattern.all(tests);
        Map<List<String>, List<Figure.Baseline>> alike = run.servers().stream()
                .filter(server -> servers.isEmpty() || servers.contains(server.name()))
                .flatMap(server -> server.tests().stream())
                .filter(test -> patterns.isEmpty() || TestPattern.anyMatches(patterns, test.name()))
                .flatMap(test -> test.figures().stream()
                        .map(figure -> new Figure.Baseline(
                                test.suite(),
                                test.name(),
                                figure.name(),
                                test.backend(),
                                figure.model(),
                                figure.value())))
                .collect(Collectors.groupingBy(Figure.Baseline::key, LinkedHashMap::new, Collectors.toList()));
        return alike.values().stream()
                .map(values -> values.stream()
                        .sorted(Comparator.comparingDouble(Figure.Baseline::value))
                        .toList()
                        .get(values.size() / 2))
                .toList();
    }
}
