package gpufleet.agent.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;

/** A journal line is an object with one key, the event's name: {@code {"Notice":{"text":"…"}}}. */
public final class JournalFormat {
    private static final Map<String, Class<?>> KINDS = Arrays.stream(Event.class.getPermittedSubclasses())
            .collect(Collectors.toMap(Class::getSimpleName, kind -> kind));

    private JournalFormat() {}

    public static String line(Event event) {
        return Json.text(Map.of(event.getClass().getSimpleName(), event)) + "\n";
    }

    public static Optional<Event> parse(String line) {
        byte[] bytes = line.getBytes(UTF_8);
        return parse(bytes, 0, bytes.length);
    }

    /** Empty if the line is damaged. */
    public static Optional<Event> parse(byte[] bytes, int from, int length) {
        try (JsonParser parser = Json.CODEC.getStreamingFactory().createParser(bytes, from, length)) {
            Class<?> kind = parser.nextToken() == JsonToken.START_OBJECT ? KINDS.get(parser.nextFieldName()) : null;
            if (kind == null || parser.nextToken() != JsonToken.START_OBJECT) {
                return Optional.empty();
            }
            Event event = (Event) Json.CODEC.beanFrom(kind, parser);
            return Optional.ofNullable(event);
        } catch (IOException | RuntimeException e) {
            return Optional.empty();
        }
    }
}
