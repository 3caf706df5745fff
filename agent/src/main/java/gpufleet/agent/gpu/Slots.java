package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Recipe.Suite;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Who holds which of a server's cards and locks. It only counts, and is not safe for two threads. */
public final class Slots {
    private final List<Card> cards;
    private final long memoryEach;
    private final boolean shared;
    private final int[] users;
    private final Set<String> locked = new HashSet<>();
    private int running;
    private boolean takenWhole;

    /** @param indexes of its cards */
    public record Lease(Demand demand, List<Integer> indexes, List<Card> cards) {

        /** The variables that confine a command to these cards. */
        public Map<String, String> mask() {
            String uuids =
                    cards.stream().map(Card::uuid).filter(Objects::nonNull).collect(Collectors.joining(","));
            return uuids.isEmpty() ? Map.of() : Map.of("CUDA_VISIBLE_DEVICES", uuids);
        }
    }

    /**
     * @param cards empty if the backend needs none
     * @param memoryEach what a unit needs, or 0 for whole cards
     * @param shared whether units may share a card that has the memory
     */
    public Slots(List<Card> cards, long memoryEach, boolean shared) {
        this.cards = cards;
        this.memoryEach = memoryEach;
        this.shared = shared;
        this.users = new int[cards.size()];
    }

    /** Whether it would fit with nothing else running. */
    public boolean couldFit(Demand demand) {
        long usable = IntStream.range(0, cards.size()).filter(i -> room(i) > 0).count();
        return cards.isEmpty() || (usable >= demand.gpus() && usable >= count(demand));
    }

    public boolean lockedOut(Demand demand) {
        return !Collections.disjoint(locked, demand.locks());
    }

    /** Takes the least used cards, so that a low limit on jobs spreads over them. */
    public Optional<Lease> take(Demand demand) {
        List<Integer> free = IntStream.range(0, cards.size())
                .filter(i -> users[i] < room(i))
                .boxed()
                .sorted(Comparator.comparingInt(i -> users[i]))
                .limit(count(demand))
                .sorted()
                .toList();
        if (takenWhole || (demand.exclusive() && running > 0) || lockedOut(demand) || free.size() < count(demand)) {
            return Optional.empty();
        }
        free.forEach(i -> users[i]++);
        locked.addAll(demand.locks());
        running++;
        takenWhole = demand.exclusive();
        return Optional.of(new Lease(demand, free, free.stream().map(cards::get).toList()));
    }

    public void giveBack(Lease lease) {
        lease.indexes().forEach(i -> users[i]--);
        locked.removeAll(lease.demand().locks());
        running--;
        takenWhole = false;
    }

    /** A unit that cannot be confined to its cards could use any, so it takes them all. */
    private int count(Demand demand) {
        boolean confined = cards.stream().allMatch(card -> card.uuid() != null);
        if (cards.isEmpty() || demand.gpus() == 0) {
            return 0;
        }
        return demand.gpus() == Suite.ALL_GPUS || !confined ? cards.size() : demand.gpus();
    }

    private long room(int index) {
        Long memory = cards.get(index).memory();
        long fit = memoryEach == 0 || memory == null ? 1 : memory / memoryEach;
        return shared ? fit : Math.min(1, fit);
    }
}
