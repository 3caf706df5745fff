package gpufleet.agent.gpu;

import com.fasterxml.jackson.jr.ob.JSON;
import gpufleet.agent.protocol.Card;
import java.io.IOException;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What {@code amd-smi} or {@code rocm-smi} says of one card in JSON. Their keys and nesting vary from release to release. */
final class AmdReport {
    /** By the path of keys to each value, in lower case. */
    private final Map<String, String> fields = new HashMap<>();

    private AmdReport() {}

    /** In the runtime's order if the tool tells it, else in the tool's. Empty if the output holds no report. */
    static List<AmdReport> of(List<String> output) {
        String json = String.join(
                "\n",
                output.stream().filter(line -> line.matches("[\\s\\[\\]{}].*")).toList());
        Map<String, AmdReport> cards = new LinkedHashMap<>();
        AmdReport system = new AmdReport();
        try {
            for (Object document : JSON.std.anySequenceFrom(json).readAll()) {
                collect(document, "", cards, system);
            }
        } catch (IOException | RuntimeException e) {
            return List.of();
        }
        cards.values().forEach(card -> card.fields.putAll(system.fields));
        return cards.values().stream()
                .sorted(Comparator.comparingLong(card -> card.number("node id").orElse(0L)))
                .toList();
    }

    String index() {
        return fields.getOrDefault("index", "");
    }

    boolean inRuntimeOrder() {
        return number("node id").isPresent();
    }

    /** The runtime spells a card's unique id as sixteen digits. Many consumer cards and partitions have none. */
    Optional<String> uuid() {
        return text("unique id", "asic.asic_serial")
                .filter(id -> id.matches("0x\\p{XDigit}{1,16}") && !id.matches("(?i)0x(0+|f{16})"))
                .map(id ->
                        "GPU-" + "0".repeat(18 - id.length()) + id.substring(2).toLowerCase(Locale.ROOT));
    }

    Card card(boolean confined) {
        return new Card(
                text("card series", "asic.market_name").orElse("AMD GPU"),
                confined ? uuid().orElse(null) : null,
                bytes("vram total memory (b)", "mem_usage.total_vram.value", "vram.size.value"),
                text("driver version", "driver.version").orElse(null));
    }

    @Nullable
    Long used() {
        return bytes("vram total used memory (b)", "mem_usage.used_vram.value");
    }

    private static void collect(@Nullable Object value, String key, Map<String, AmdReport> cards, AmdReport system) {
        if (value instanceof List<?> items) {
            items.forEach(item -> collect(item, key, cards, system));
        } else if (value instanceof Map<?, ?> object) {
            Object index = key.matches("card\\d+") ? key.substring("card".length()) : object.get("gpu");
            if (index != null) {
                AmdReport card = cards.computeIfAbsent(index.toString(), none -> new AmdReport());
                card.fields.put("index", index.toString());
                card.take("", object);
            } else if (key.equals("system")) {
                system.take("", object);
            } else {
                object.forEach((name, member) -> collect(member, String.valueOf(name), cards, system));
            }
        }
    }

    private void take(String path, Map<?, ?> object) {
        object.forEach((name, value) -> {
            String key = path + String.valueOf(name).toLowerCase(Locale.ROOT);
            if (value instanceof Map<?, ?> inner) {
                take(key + ".", inner);
            } else if (value != null && !value.equals("N/A")) {
                fields.put(key, value.toString().strip());
            }
        });
    }

    private Optional<String> text(String... keys) {
        return Stream.of(keys)
                .flatMap(key -> Stream.ofNullable(fields.get(key)))
                .findFirst();
    }

    private Optional<Long> number(String... keys) {
        return text(keys).filter(text -> text.matches("\\d{1,15}")).map(Long::valueOf);
    }

    private @Nullable Long bytes(String inBytes, String... inMebibytes) {
        return number(inBytes)
                .or(() -> number(inMebibytes).map(size -> size << 20))
                .orElse(null);
    }
}
