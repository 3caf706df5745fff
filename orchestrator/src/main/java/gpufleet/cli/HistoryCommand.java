package gpufleet.cli;

import gpufleet.history.History;
import gpufleet.model.BadUsage;
import gpufleet.model.TestId;
import gpufleet.report.HistoryText;
import gpufleet.report.Text;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "history",
        description = "Show the latest runs and the flakiest and slowest tests, or one test's past on each server.")
final class HistoryCommand implements Callable<Integer> {
    private static final int MOST_TESTS = 10;
    private static final int MOST_PLACES = 100;

    @Mixin
    private Workspace workspace = new Workspace();

    @Parameters(arity = "0..1", paramLabel = "TEST", description = "A test's name, a glob, a CLASS or CLASS#method.")
    private @Nullable String test;

    @Option(names = "--runs", paramLabel = "N", description = "How many runs to go back. Default: ${DEFAULT-VALUE}.")
    private int runs = 30;

    @Option(names = "--nightly", description = "Only nightly runs.")
    private boolean nightly;

    @Option(names = "--rebuild", description = "Make the database again from the runs' records first.")
    private boolean rebuild;

    @Override
    public Integer call() throws IOException {
        RunCommand.checkRange("--runs", runs, 1);
        if (workspace.store().ids().isEmpty()) {
            throw new BadUsage("no run is recorded beside " + workspace.file());
        } else if (rebuild) {
            History.discard(workspace.store());
        }
        try (History history = History.open(workspace.store(), null)) {
            if (test == null) {
                print("Runs", HistoryText.runs(history.runs(runs, nightly)));
                print("Flakiest tests", HistoryText.flakiest(history.flakiest(runs, nightly, MOST_TESTS)));
                print(
                        "Slowest tests, on average over the last " + Math.min(runs, History.RUNS_TIMED) + " runs",
                        HistoryText.table(
                                List.of("time", "test"),
                                history.slowest(runs, MOST_TESTS),
                                slow -> List.of(Text.duration(slow.seconds()), slow.test())));
            } else {
                printPast(history, test);
            }
        }
        return 0;
    }

    private void printPast(History history, String name) throws IOException {
        List<TestId> places = history.find(name);
        if (places.isEmpty()) {
            throw new BadUsage(
                    "no recorded run has a test '" + name + "'; a glob such as '*" + name + "*' looks wider");
        }
        for (TestId place : places.subList(0, Math.min(places.size(), MOST_PLACES))) {
            print(
                    place.toString(),
                    HistoryText.table(
                            List.of("run", "commit", "outcome", "time"),
                            history.past(place, runs, nightly),
                            entry -> List.of(
                                    entry.run(),
                                    Text.shortId(entry.commit()),
                                    Text.spaced(entry.outcome())
                                            + (entry.cause().isEmpty() ? "" : " [" + entry.cause() + "]"),
                                    Text.duration(entry.seconds()))));
        }
        if (places.size() > MOST_PLACES) {
            workspace.out().println("and " + (places.size() - MOST_PLACES) + " more; narrow the pattern");
        }
    }

    private void print(String title, List<String> table) {
        workspace
                .out()
                .println(Text.line(title) + "\n"
                        + (table.size() > 1 ? String.join("\n", table) : "  none in these runs") + "\n");
    }
}
