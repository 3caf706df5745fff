package gpufleet.cli;

import gpufleet.analysis.Trends;
import gpufleet.cli.options.BaseCommand;
import gpufleet.history.History;
import gpufleet.report.ConsoleOutput;
import gpufleet.report.HistoryText;
import gpufleet.report.RunDiffText;
import gpufleet.util.Text;
import gpufleet.util.UsageException;
import gpufleet.verdict.TestId;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;

@Command(name = "compare", description = "Show how the second run differs from the first.")
final class CompareCommand extends BaseCommand {
    @Parameters(arity = "2", paramLabel = "RUN", description = "Two runs' ids, or their starts.")
    private List<String> runs = new ArrayList<>();

    @Override
    public Integer call() throws IOException {
        String first = store().resolve(runs.get(0));
        String second = store().resolve(runs.get(1));
        List<String> lines = new ArrayList<>();
        try (History history = History.open(store(), null)) {
            List<Trends.Run> all = history.runs(Integer.MAX_VALUE, false);
            lines.addAll(HistoryText.runs(Stream.of(first, second)
                    .map(id -> all.stream()
                            .filter(run -> run.id().equals(id))
                            .findFirst()
                            .orElseThrow(
                                    () -> new UsageException(id + " is no run of tests, or its record is damaged")))
                    .toList()));
            lines.add("");
            lines.addAll(RunDiffText.lines(
                    history.compare(first, second),
                    List.of(),
                    store().open(first).result().ranTests()
                            && store().open(second).result().ranTests(),
                    Integer.MAX_VALUE,
                    ConsoleOutput.standard(out())));
            add(
                    lines,
                    "Only in the second",
                    history.added(first, second).stream().map(TestId::toString).toList());
            add(
                    lines,
                    "Over twice as slow",
                    history.slower(first, second).stream()
                            .map(test -> test.test() + ": " + Text.duration(test.before()) + " -> "
                                    + Text.duration(test.seconds()))
                            .toList());
        }
        out().println(String.join("\n", lines));
        return 0;
    }

    private static void add(List<String> lines, String title, List<String> items) {
        if (!items.isEmpty()) {
            lines.add(title + " (" + items.size() + "):");
            items.forEach(item -> lines.add("    " + Text.line(item)));
        }
    }
}
