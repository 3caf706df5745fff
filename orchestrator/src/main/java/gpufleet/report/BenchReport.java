package gpufleet.report;

import com.fasterxml.jackson.core.JsonEncoding;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Metric;
import gpufleet.bench.Measurements;
import gpufleet.bench.Measurements.Row;
import gpufleet.model.Plan;
import gpufleet.util.Text;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;

/**
 * The result of comparing two commits' speed.
 *
 * @param whole whether every server got through all its rounds
 */
public record BenchReport(Plan before, Plan after, Measurements.Comparison comparison, boolean whole) {
    public Verdict verdict() {
        if (comparison.hasSlowdown()) {
            return Verdict.RED;
        }
        return whole && !comparison.rows().isEmpty() ? Verdict.GREEN : Verdict.INCOMPLETE;
    }

    public List<String> lines() {
        List<String> lines = new ArrayList<>(List.of(""));
        if (!comparison.rows().isEmpty()) {
            lines.addAll(HistoryText.table(
                    List.of("server", "test", "measure", "before", "after", "ratio", "95% interval", ""),
                    comparison.rows(),
                    row -> List.of(
                            row.key().server(),
                            Job.key(row.key().backend(), row.key().suite()) + " "
                                    + row.key().test(),
                            measure(row),
                            Metric.format(row.before()),
                            Metric.format(row.after()),
                            format(row.ratio().value()),
                            format(row.ratio().low()) + " to "
                                    + format(row.ratio().high()),
                            row.change() == Measurements.Change.NONE
                                    ? ""
                                    : row.change().name())));
            lines.add("");
        }
        if (comparison.leftOut() > 0) {
            lines.add(
                    "note: " + comparison.leftOut() + " left out: too quick to time, or not measured at both commits");
        }
        long slower = comparison.rows().stream()
                .filter(row -> row.change() == Measurements.Change.SLOWER)
                .count();
        String found = comparison.rows().isEmpty()
                ? "nothing was compared"
                : slower + " of " + comparison.rows().size() + " slower";
        lines.add(Text.line(Text.label(verdict()) + ": " + found + " in " + PlanText.source(after) + ", against "
                + PlanText.source(before)));
        return lines;
    }

    public void writeJson(OutputStream out) throws IOException {
        try (JsonGenerator json = new JsonFactory().createGenerator(out, JsonEncoding.UTF8)) {
            json.useDefaultPrettyPrinter();
            json.writeStartObject();
            json.writeNumberField("format", Json.FORMAT);
            json.writeStringField("verdict", verdict().toString());
            json.writeStringField("commit", Objects.requireNonNull(after.pin()).commit());
            json.writeStringField(
                    "against", Objects.requireNonNull(before.pin()).commit());
            json.writeArrayFieldStart("comparisons");
            for (Row row : comparison.rows()) {
                json.writeStartObject();
                json.writeStringField("server", row.key().server());
                json.writeStringField("backend", row.key().backend());
                json.writeStringField("suite", row.key().suite());
                json.writeStringField("test", row.key().test());
                json.writeStringField("measure", measure(row));
                json.writeNumberField("before", row.before());
                json.writeNumberField("after", row.after());
                json.writeNumberField("ratio", row.ratio().value());
                json.writeNumberField("low", row.ratio().low());
                json.writeNumberField("high", row.ratio().high());
                json.writeStringField("change", row.change().name().toLowerCase(Locale.ROOT));
                json.writeEndObject();
            }
            json.writeEndArray();
            json.writeEndObject();
            json.writeRaw('\n');
        }
    }

    private static String measure(Row row) {
        return Objects.requireNonNullElse(row.key().metric(), "seconds");
    }

    private static String format(double ratio) {
        return String.format(Locale.ROOT, "%.3f", ratio);
    }
}
