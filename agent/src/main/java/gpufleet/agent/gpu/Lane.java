package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Recipe.Suite;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/** A place where a suite's units run one after another, with the cards that each of them gets. */
public record Lane(List<Card> cards) {

    /** As many lanes as the cards and {@code jobs} allow; none if one unit needs more than there is. */
    public static List<Lane> share(List<Card> cards, Suite suite, int jobs) {
        if (cards.isEmpty() || suite.gpus() == 0) {
            return Collections.nCopies(jobs, new Lane(List.of()));
        }
        List<Lane> groups = groups(cards, suite.gpus() == Suite.ALL_GPUS ? cards.size() : suite.gpus());
        List<Lane> lanes = new ArrayList<>();
        // Round by round, so that a low limit on jobs spreads over the cards.
        for (int round = 0; round < jobs; round++) {
            for (Lane group : groups) {
                if (lanes.size() < jobs && round < group.unitsThatFit(suite.gpuMemory())) {
                    lanes.add(group);
                }
            }
        }
        return lanes;
    }

    /** The variables that confine a command to these cards. */
    public Map<String, String> mask() {
        String uuids = cards.stream().map(Card::uuid).filter(Objects::nonNull).collect(Collectors.joining(","));
        return uuids.isEmpty() ? Map.of() : Map.of("CUDA_VISIBLE_DEVICES", uuids);
    }

    private static List<Lane> groups(List<Card> cards, int size) {
        boolean confined = cards.stream().allMatch(card -> card.uuid() != null);
        List<Lane> groups = new ArrayList<>();
        // Units that cannot be confined would all take the first card.
        for (int from = 0; from + size <= cards.size() && (confined || from == 0); from += size) {
            groups.add(new Lane(cards.subList(from, from + size)));
        }
        return groups;
    }

    private long unitsThatFit(long memoryEach) {
        return cards.stream()
                .mapToLong(card -> memoryEach == 0 || card.memory() == null ? 1 : card.memory() / memoryEach)
                .min()
                .orElse(1);
    }
}
