package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Event.Presence;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Collectors;

/** What a probe found: the cards that we may use, or why there are none. */
public record Hardware(Presence presence, String detail, List<Card> cards) {
    /** For a backend that needs no device. */
    public static final Hardware NOT_NEEDED = new Hardware(Presence.PRESENT, "", List.of());

    static Hardware of(Presence presence, List<Card> cards) {
        String models = cards.stream()
                .collect(Collectors.groupingBy(Card::model, LinkedHashMap::new, Collectors.counting()))
                .entrySet()
                .stream()
                .map(model -> (model.getValue() > 1 ? model.getValue() + " × " : "") + model.getKey())
                .collect(Collectors.joining(", "));
        return new Hardware(presence, models, cards);
    }

    static Hardware absent(String why) {
        return new Hardware(Presence.ABSENT, why, List.of());
    }

    static Hardware broken(String why) {
        return new Hardware(Presence.BROKEN, why, List.of());
    }
}
