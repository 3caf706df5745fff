package gpufleet.report;

import com.fasterxml.jackson.core.JsonEncoding;
import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Usage;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;

/** The JSON result. Users' programs read it, so every field is spelt out here and none is ever renamed. */
public final class JsonReport {
    private JsonReport() {}

    public static void write(RunResult result, OutputStream out) throws IOException {
        try (JsonGenerator json = new JsonFactory().createGenerator(out, JsonEncoding.UTF8)) {
            json.useDefaultPrettyPrinter();
            json.writeStartObject();
            json.writeNumberField("format", Json.FORMAT);
            json.writeStringField("run", result.plan().run());
            json.writeStringField("commit", result.commit());
            json.writeStringField("verdict", result.verdict().toString());
            json.writeNumberField("seed", result.plan().seed());
            writeTexts(json, "problems", result.doubts());
            json.writeArrayFieldStart("servers");
            for (ServerResult server : result.servers()) {
                writeServer(json, server);
            }
            json.writeEndArray();
            json.writeArrayFieldStart("tests");
            for (ServerResult server : result.servers()) {
                for (Tested test : server.tests()) {
                    writeTest(json, server.name(), test);
                }
            }
            json.writeEndArray();
            json.writeEndObject();
            json.writeRaw('\n');
        }
    }

    private static void writeServer(JsonGenerator json, ServerResult server) throws IOException {
        json.writeStartObject();
        json.writeStringField("name", server.name());
        json.writeStringField("pool", server.pool());
        json.writeStringField("status", server.status().toString());
        json.writeStringField("commit", server.commit());
        json.writeNumberField("seconds", server.seconds());
        writeTexts(
                json,
                "problems",
                server.problems().stream().map(p -> p.message()).toList());
        writeTexts(json, "notes", server.notices());
        json.writeArrayFieldStart("backends");
        for (Cell cell : server.cells()) {
            json.writeStartObject();
            json.writeStringField("name", cell.backend());
            json.writeStringField(
                    "hardware",
                    cell.presence() == null ? "unknown" : cell.presence().toString());
            json.writeStringField("detail", cell.hardware());
            json.writeStringField("toolkit", cell.toolkit());
            writeCards(json, cell.cards());
            json.writeEndObject();
        }
        json.writeEndArray();
        json.writeEndObject();
    }

    private static void writeCards(JsonGenerator json, List<Card> cards) throws IOException {
        json.writeArrayFieldStart("cards");
        for (Card card : cards) {
            json.writeStartObject();
            json.writeStringField("model", card.model());
            json.writeStringField("uuid", card.uuid());
            json.writeObjectField("memory", card.memory());
            json.writeStringField("driver", card.driver());
            json.writeEndObject();
        }
        json.writeEndArray();
    }

    private static void writeTest(JsonGenerator json, String server, Tested test) throws IOException {
        json.writeStartObject();
        json.writeStringField("server", server);
        json.writeStringField("backend", test.backend());
        json.writeStringField("suite", test.suite());
        json.writeStringField("name", test.name());
        json.writeStringField("outcome", test.outcome().toString());
        json.writeNumberField("attempts", test.attempts());
        json.writeNumberField("seconds", test.seconds());
        json.writeStringField("message", Text.safe(test.message()));
        Usage usage = test.usage();
        writeTexts(json, "cards", usage == null ? List.of() : usage.cards());
        json.writeObjectField("peak_memory", usage == null ? null : usage.memory());
        json.writeObjectField("peak_gpu_memory", usage == null ? null : usage.gpuMemory());
        json.writeObjectField("seen_on_gpu", usage == null ? null : usage.onCard());
        if (usage != null && usage.node() != null) {
            json.writeStringField("node", usage.node());
        }
        if (!test.figures().isEmpty()) {
            writeFigures(json, test.figures());
        }
        json.writeEndObject();
    }

    private static void writeTexts(JsonGenerator json, String field, List<String> texts) throws IOException {
        json.writeArrayFieldStart(field);
        for (String text : texts) {
            json.writeString(Text.safe(text));
        }
        json.writeEndArray();
    }

    private static void writeFigures(JsonGenerator json, List<Figure> figures) throws IOException {
        json.writeArrayFieldStart("figures");
        for (Figure figure : figures) {
            json.writeStartObject();
            json.writeStringField("name", figure.name());
            json.writeStringField("model", figure.model());
            json.writeNumberField("value", figure.value());
            json.writeObjectField("baseline", figure.baseline());
            json.writeEndObject();
        }
        json.writeEndArray();
    }
}
