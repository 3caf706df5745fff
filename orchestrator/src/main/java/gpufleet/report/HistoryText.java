package gpufleet.report;

import gpufleet.analysis.Trends;
import gpufleet.util.Text;
import java.time.Instant;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The tables of the commands history, compare and baseline. */
public final class HistoryText {
    private static final DateTimeFormatter WHEN =
            DateTimeFormatter.ofPattern("EEE dd MMM HH:mm", Locale.ENGLISH).withZone(ZoneId.systemDefault());

    private HistoryText() {}

    public static List<String> runs(List<Trends.Run> runs) {
        return table(
                List.of(
                        "run", "when", "verdict", "passed", "flaky", "failed", "skipped", "xfail", "not run", "time",
                        "commit", "of"),
                runs,
                run -> List.of(
                        run.id(),
                        WHEN.format(Instant.ofEpochMilli(run.began())),
                        run.verdict(),
                        run.passed(),
                        run.flaky(),
                        run.failed(),
                        run.skipped(),
                        run.xfail(),
                        run.notRun()
                                + run.missing().stream()
                                        .mapToInt(Trends.Missing::results)
                                        .sum(),
                        Text.duration(run.seconds()),
                        Text.shortId(run.commit()),
                        run.branch() + (run.nightly() ? " (nightly)" : "")));
    }

    public static List<String> flakiest(List<Trends.Flaky> tests) {
        return table(
                List.of("runs", "needed a retry", "failed at a commit that passes", "failed once", "test"),
                tests,
                test -> List.of(test.runs(), test.retried(), test.contradicted(), test.lone(), test.test()));
    }

    public static <T> List<String> table(List<String> headings, List<T> items, Function<T, List<Object>> columns) {
        List<List<String>> rows = new ArrayList<>(List.of(headings));
        items.forEach(item -> rows.add(columns.apply(item).stream()
                .map(cell -> Text.line(cell.toString()))
                .toList()));
        int[] widths = new int[headings.size()];
        for (List<String> row : rows) {
            Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).length() + 2));
        }
        return rows.stream()
                .map(row -> "  "
                        + IntStream.range(0, widths.length)
                                .mapToObj(i -> Text.pad(row.get(i), widths[i]))
                                .collect(Collectors.joining())
                                .stripTrailing())
                .toList();
    }
}
