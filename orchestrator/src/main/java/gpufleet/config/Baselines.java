package gpufleet.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonProcessingException;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.StoredNames;
import gpufleet.model.BadUsage;
import gpufleet.model.Complete;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The accepted figures, in a file beside the configuration that is meant to be committed. */
@StoredNames("format baselines")
public record Baselines(int format, List<Figure.Baseline> baselines) implements Json.Stored {
    private static final int LARGEST = 64 << 20;

    public static Path fileOf(Path conf) {
        return conf.resolveSibling("gpufleet-baselines.json");
    }

    /** @throws BadUsage if it is there and cannot be read: passing over it would turn every check off */
    public static Baselines read(Path file) {
        try {
            Baselines read = Files.exists(file)
                    ? Json.read(file, TextFile.read(file, LARGEST).getBytes(UTF_8), Baselines.class)
                    : new Baselines(Json.FORMAT, List.of());
            if (!Complete.isComplete(read)) {
                throw new IOException("an entry lacks a field");
            }
            return read;
        } catch (IOException e) {
            String cause = e.getCause() instanceof JsonProcessingException json && json.getLocation() != null
                    ? ", at line " + json.getLocation().getLineNr() + ": " + json.getOriginalMessage()
                    : "";
            throw new BadUsage("cannot read the baselines in " + file + ": " + e.getMessage() + cause);
        }
    }

    /** Writes them with these in place of their like. One a line and in order, so that changes show well in a diff. */
    public void writeWith(List<Figure.Baseline> accepted, Path file) throws IOException {
        Map<String, String> lines = new TreeMap<>();
        Stream.concat(baselines.stream(), accepted.stream())
                .forEach(each -> lines.put(String.join("\0", each.key()), Json.text(each)));
        Json.replace(
                Files.exists(file) ? file.toRealPath() : file,
                "{\"format\":" + Json.FORMAT + ",\"baselines\":[\n" + String.join(",\n", lines.values()) + "\n]}\n");
    }
}
