package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.gpu.Slots.Lease;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SlotsTest {
    private static final List<Card> CARDS =
            Stream.of("a", "b", "c").map(uuid -> new Card("H100", uuid, 80L)).toList();

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1  | 0  | true  | [a, b, c]
            2  | 0  | true  | [a,b]
            -1 | 0  | true  | [a,b,c]
            4  | 0  | true  | []
            1  | 30 | true  | [a, b, c, a, b, c]
            1  | 30 | false | [a, b, c]
            1  | 81 | true  | []
            """)
    void sharesOutTheCards(int gpus, long memory, boolean shared, String masks) {
        Slots slots = new Slots(CARDS, memory, shared);
        Demand demand = new Demand(gpus, false, Set.of(), Duration.ZERO);

        assertThat(slots.couldFit(demand)).isEqualTo(!masks.equals("[]"));
        assertThat(Stream.generate(() -> slots.take(demand))
                        .limit(9)
                        .flatMap(Optional::stream)
                        .map(lease -> lease.mask().get("CUDA_VISIBLE_DEVICES"))
                        .toList())
                .hasToString(masks);
    }

    @Test
    void cardsThatCannotBeToldApartTakeOneUnitAtATime() {
        Slots slots = new Slots(Collections.nCopies(2, new Card("Arc", null, null)), 0, true);
        Demand demand = new Demand(1, false, Set.of(), Duration.ZERO);

        assertThat(slots.take(demand)).isPresent();
        assertThat(slots.take(demand)).isEmpty();
    }

    @Property(seed = "5", tries = 200)
    void nothingIsEverHeldTwice(@ForAll long seed) {
        Random random = new Random(seed);
        Slots slots = new Slots(CARDS, 0, true);
        List<Lease> held = new ArrayList<>();
        for (int step = 0; step < 100; step++) {
            if (!held.isEmpty() && random.nextBoolean()) {
                slots.giveBack(held.remove(random.nextInt(held.size())));
            }
            Demand demand = new Demand(
                    random.nextInt(4) - 1, random.nextInt(6) == 0, Set.of("lock" + random.nextInt(5)), Duration.ZERO);
            Optional<Lease> lease = slots.take(demand);
            assertThat(lease.isPresent() || !held.isEmpty()).isTrue();
            lease.ifPresent(held::add);

            assertThat(held.stream().flatMap(one -> one.cards().stream())).doesNotHaveDuplicates();
            assertThat(held.stream().flatMap(one -> one.demand().locks().stream()))
                    .doesNotHaveDuplicates();
            assertThat(held.size() == 1
                            || held.stream().noneMatch(one -> one.demand().exclusive()))
                    .isTrue();
        }
    }
}
