package gpufleet.gpus;

import com.fasterxml.jackson.core.JsonEncoding;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import gpufleet.agent.json.Json;
import gpufleet.gpus.ServerGpus.Gpu;
import gpufleet.report.HistoryText;
import gpufleet.util.Text;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The fleet's GPUs, as a table and as JSON. */
public record GpuReport(List<ServerGpus> servers) {
    public List<String> lines() {
        List<List<Object>> rows = new ArrayList<>();
        for (ServerGpus server : servers) {
            server.gpus()
                    .forEach(gpu -> rows.add(List.of(
                            server.server(),
                            gpu.place(),
                            gpu.info().model(),
                            gpu.info().memory() == null
                                    ? "-"
                                    : mebibytes(gpu.usedBytes()) + " of "
                                            + mebibytes(gpu.info().memory()) + " MiB",
                            gpu.load() == null ? Objects.requireNonNullElse(gpu.state(), "-") : gpu.load() + "%",
                            users(gpu))));
            if (server.gpus().isEmpty() && server.problem() == null) {
                rows.add(List.of(server.server(), "-", "no GPU", "-", "-", ""));
            }
        }
        List<String> lines = new ArrayList<>(
                HistoryText.table(List.of("server", "GPU", "model", "memory", "load", "used by"), rows, row -> row));
        servers.stream()
                .filter(server -> server.problem() != null)
                .forEach(server -> lines.add(Text.line("PROBLEM " + server.server() + ": " + server.problem())));
        return lines;
    }

    public void writeJson(OutputStream out) throws IOException {
        try (JsonGenerator json = new JsonFactory().createGenerator(out, JsonEncoding.UTF8)) {
            json.useDefaultPrettyPrinter();
            json.writeStartObject();
            json.writeNumberField("format", Json.FORMAT);
            json.writeArrayFieldStart("servers");
            for (ServerGpus server : servers) {
                json.writeStartObject();
                json.writeStringField("name", server.server());
                json.writeStringField("problem", server.problem());
                json.writeArrayFieldStart("gpus");
                for (Gpu gpu : server.gpus()) {
                    writeGpu(json, gpu);
                }
                json.writeEndArray();
                json.writeEndObject();
            }
            json.writeEndArray();
            json.writeEndObject();
            json.writeRaw('\n');
        }
    }

    private static void writeGpu(JsonGenerator json, Gpu gpu) throws IOException {
        json.writeStartObject();
        json.writeStringField("place", gpu.place());
        json.writeStringField("model", gpu.info().model());
        json.writeStringField("uuid", gpu.info().uuid());
        json.writeObjectField("memory", gpu.info().memory());
        json.writeObjectField("memory_used", gpu.usedBytes());
        json.writeObjectField("load", gpu.load());
        json.writeStringField("state", gpu.state());
        json.writeArrayFieldStart("processes");
        for (ServerGpus.GpuProcess process : gpu.processes()) {
            json.writeStartObject();
            json.writeNumberField("pid", process.pid());
            json.writeStringField("user", process.user());
            json.writeStringField("name", process.name());
            json.writeObjectField("memory", process.bytes());
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeArrayFieldStart("runs");
        for (ServerGpus.Holder holder : gpu.runs()) {
            json.writeStartObject();
            json.writeStringField("run", holder.run());
            json.writeStringField("user", holder.user());
            json.writeBooleanField("waits", holder.waits());
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    private static String users(Gpu gpu) {
        return Stream.concat(
                        gpu.runs().stream()
                                .map(run -> "run " + run.run() + " (" + run.user() + ") "
                                        + (run.waits() ? "waits for it" : "holds it")),
                        gpu.processes().stream()
                                .map(process -> Objects.requireNonNullElse(process.user(), "?") + ": "
                                        + process.name().replaceFirst("^/\\S*/", "") + " (pid " + process.pid()
                                        + (process.bytes() == null ? "" : ", " + mebibytes(process.bytes()) + " MiB")
                                        + ")"))
                .collect(Collectors.joining("; "));
    }

    private static String mebibytes(@Nullable Long bytes) {
        return bytes == null ? "?" : Long.toString(bytes >> 20);
    }
}
