package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import gpufleet.agent.gpu.Slots.Obstacle;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Presence;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.Set;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Several Slots on one folder stand for several runs: the JVM refuses overlapping locks as the system does. */
class SlotsTest {
    private static final long GIB = 1L << 30;
    private static final Hardware THREE = cards(false, "a", "b", "c");

    @TempDir
    Path folder;

    private final Map<String, Load> loads = new HashMap<>();

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            1  | 0  | false | a b c
            2  | 0  | false | a,b
            -1 | 0  | false | a,b,c
            4  | 0  | false | ''
            1  | 30 | false | a b c a b c
            1  | 40 | false | a b c a b c
            1  | 30 | true  | a b c
            1  | 81 | false | ''
            """)
    void sharesOutTheCards(int gpus, long memory, boolean exclusiveMode, String masks) throws IOException {
        Hardware hardware = cards(exclusiveMode, "a", "b", "c");
        List<String> taken = new ArrayList<>();
        try (Slots slots = run()) {
            for (int i = 0; i < 9; i++) {
                Optional.ofNullable(slots.take(hardware, demand(gpus, memory)).lease())
                        .ifPresent(lease -> taken.add(String.join(",", Device.ids(lease.devices()))));
            }
        }

        assertThat(String.join(" ", taken)).isEqualTo(masks);
        assertThat(hardware.lanes(demand(gpus, memory), 9)).isEqualTo(taken.size());
    }

    @Test
    void cardsThatCannotBeToldApartTakeOneUnitAtATime() throws IOException {
        Card arc = new Card("Arc", null, null, null);
        Hardware two = Hardware.of(
                Presence.PRESENT,
                List.of(Device.unconfined(arc, Vendor.OTHER, 0), Device.unconfined(arc, Vendor.OTHER, 1)),
                "");
        try (Slots slots = run()) {
            assertThat(slots.take(two, demand(1, 0)).lease()).isNotNull();
            assertThat(slots.take(two, demand(1, 0)).obstacle()).isEqualTo(Obstacle.OWN_UNITS);
            assertThat(slots.take(THREE, demand(1, 0)).obstacle()).isEqualTo(Obstacle.OWN_UNITS);
        }
    }

    @Test
    void aLargeRequestOfAnotherRunIsNotOvertaken() throws IOException {
        try (Slots small = run();
                Slots large = run()) {
            Lease first = small.take(THREE, demand(1, 10)).lease();
            assertThat(large.take(THREE, demand(3, 0)).obstacle()).isEqualTo(Obstacle.OTHER_RUNS);
            assertThat(small.take(THREE, demand(1, 10)).obstacle()).isEqualTo(Obstacle.OTHER_RUNS);
            small.giveBack(first);

            Lease all = large.take(THREE, demand(3, 0)).lease();
            large.giveBack(all);
            assertThat(large.take(THREE, demand(3, 0)).obstacle()).isEqualTo(Obstacle.OTHER_RUNS);
            assertThat(small.take(THREE, demand(1, 10)).lease()).isNotNull();
        }
    }

    @Test
    void otherPeoplesMemoryCountsButADesktopLeavesACardWhole() throws IOException {
        loads.put("a", new Load(70 * GIB, List.of(), null, 0));
        loads.put("b", new Load(2 * GIB, List.of(), null, 0));
        loads.put("c", new Load(2 * GIB, List.of(new Reading.User("c", 1, "train", 2 * GIB)), null, 0));
        try (Slots slots = run();
                Slots other = run()) {
            assertThat(slots.take(THREE, demand(2, 0)).obstacle()).isEqualTo(Obstacle.OTHER_PEOPLE);
            assertThat(slots.take(THREE, demand(3, 11)).obstacle()).isEqualTo(Obstacle.OTHER_PEOPLE);
            other.giveBack(other.take(THREE, demand(3, 10)).lease());
            assertThat(Device.ids(slots.take(THREE, demand(1, 0)).lease().devices()))
                    .containsExactly("b");
            loads.put("c", new Load(0, List.of(), "lost", 1));
            assertThat(slots.take(THREE, demand(3, 1)).obstacle()).isEqualTo(Obstacle.WITHDRAWN);
        }
    }

    @Test
    void aPlantedLinkIsNotFollowed() throws IOException {
        Files.createSymbolicLink(folder.resolve("gpufleet-a.lease"), folder.resolve("elsewhere"));
        try (Slots slots = run()) {
            assertThatThrownBy(() -> slots.take(THREE, demand(1, 0))).hasMessageContaining("not a plain file");
        }
        assertThat(folder.resolve("elsewhere")).doesNotExist();
    }

    /** Each run asks for one thing until it has it, as the dispatcher does, and gives leases back at random. */
    @Property(seed = "5", tries = 40)
    void noCardIsOverLeasedAndNoRequestStarves(@ForAll long seed) throws IOException {
        Random random = new Random(seed);
        try (Scratch scratch = Scratch.create()) {
            folder = scratch.path();
            List<Slots> runs = List.of(run(), run(), run());
            Map<Slots, Demand> wishes = new HashMap<>();
            Map<Slots, Integer> waits = new HashMap<>();
            List<Map.Entry<Slots, Lease>> held = new ArrayList<>();
            for (int step = 0; step < 150; step++) {
                if (!held.isEmpty()) {
                    Map.Entry<Slots, Lease> over = held.remove(random.nextInt(held.size()));
                    over.getKey().giveBack(over.getValue());
                }
                for (Slots run : runs) {
                    Demand wish = wishes.computeIfAbsent(
                            run, none -> demand(1 + random.nextInt(3), random.nextInt(3) * (5 + random.nextInt(30))));
                    Lease lease = run.take(THREE, wish).lease();
                    if (lease != null) {
                        held.add(Map.entry(run, lease));
                        wishes.remove(run);
                        waits.remove(run);
                    }
                    assertThat(waits.merge(run, 1, Integer::sum))
                            .as("steps waited")
                            .isLessThan(25);
                    assertWithinMemory(held.stream().map(Map.Entry::getValue).toList());
                }
            }
            for (Slots run : runs) {
                run.close();
            }
        }
    }

    private static void assertWithinMemory(List<Lease> leases) {
        for (Device device : THREE.devices()) {
            assertThat(leases.stream()
                            .filter(lease -> lease.devices().contains(device))
                            .mapToLong(lease -> lease.demand().memory() == 0
                                    ? device.memory()
                                    : lease.demand().memory())
                            .sum())
                    .isLessThanOrEqualTo(device.memory());
        }
    }

    private Slots run() {
        return new Slots(folder, device -> loads.getOrDefault(device.id(), Load.NONE));
    }

    private static Demand demand(int gpus, long gibibytes) {
        return new Demand(gpus, gibibytes * GIB, false, Set.of(), Duration.ZERO);
    }

    private static Hardware cards(boolean exclusive, String... uuids) {
        return Hardware.of(
                Presence.PRESENT,
                Stream.of(uuids)
                        .map(uuid -> new Device(
                                new Card("H100", uuid, 80 * GIB, null), Vendor.NVIDIA, uuid, uuid, exclusive))
                        .toList(),
                "");
    }
}
