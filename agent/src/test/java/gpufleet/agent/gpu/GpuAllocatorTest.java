package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import gpufleet.agent.gpu.GpuAllocator.Blocker;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.JournalEvent.Presence;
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
class GpuAllocatorTest {
    private static final long GIB = 1L << 30;
    private static final GpuInventory THREE = gpus(false, "a", "b", "c");

    @TempDir
    Path folder;

    private final Map<String, ForeignGpuUsage> loads = new HashMap<>();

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
    void sharesOutTheGpus(int gpus, long memory, boolean exclusiveMode, String masks) throws IOException {
        GpuInventory inventory = gpus(exclusiveMode, "a", "b", "c");
        List<String> taken = new ArrayList<>();
        try (GpuAllocator allocator = run()) {
            for (int i = 0; i < 9; i++) {
                Optional.ofNullable(allocator
                                .tryAcquire(inventory, request(gpus, memory))
                                .lease())
                        .ifPresent(lease -> taken.add(String.join(",", Device.ids(lease.devices()))));
            }
        }

        assertThat(String.join(" ", taken)).isEqualTo(masks);
        assertThat(inventory.slots(request(gpus, memory), 9)).isEqualTo(taken.size());
    }

    @Test
    void gpusThatCannotBeToldApartTakeOneUnitAtATime() throws IOException {
        GpuInfo arc = new GpuInfo("Arc", null, null, null);
        GpuInventory two = GpuInventory.of(
                Presence.PRESENT,
                List.of(Device.unpinnable(arc, Vendor.OTHER, 0), Device.unpinnable(arc, Vendor.OTHER, 1)),
                "");
        try (GpuAllocator allocator = run()) {
            assertThat(allocator.tryAcquire(two, request(1, 0)).lease()).isNotNull();
            assertThat(allocator.tryAcquire(two, request(1, 0)).blocker()).isEqualTo(Blocker.OWN_UNITS);
            assertThat(allocator.tryAcquire(THREE, request(1, 0)).blocker()).isEqualTo(Blocker.OWN_UNITS);
        }
    }

    @Test
    void aLargeRequestOfAnotherRunIsNotOvertaken() throws IOException {
        try (GpuAllocator small = run();
                GpuAllocator large = run()) {
            Lease first = small.tryAcquire(THREE, request(1, 10)).lease();
            assertThat(large.tryAcquire(THREE, request(3, 0)).blocker()).isEqualTo(Blocker.OTHER_RUNS);
            assertThat(small.tryAcquire(THREE, request(1, 10)).blocker()).isEqualTo(Blocker.OTHER_RUNS);
            small.release(first);

            Lease all = large.tryAcquire(THREE, request(3, 0)).lease();
            large.release(all);
            assertThat(large.tryAcquire(THREE, request(3, 0)).blocker()).isEqualTo(Blocker.OTHER_RUNS);
            assertThat(small.tryAcquire(THREE, request(1, 10)).lease()).isNotNull();
        }
    }

    @Test
    void otherPeoplesMemoryCountsButADesktopLeavesAGpuWhole() throws IOException {
        loads.put("a", new ForeignGpuUsage(70 * GIB, List.of(), null, 0));
        loads.put("b", new ForeignGpuUsage(2 * GIB, List.of(), null, 0));
        loads.put(
                "c",
                new ForeignGpuUsage(2 * GIB, List.of(new GpuSample.GpuProcess("c", 1, "train", 2 * GIB)), null, 0));
        try (GpuAllocator allocator = run();
                GpuAllocator other = run()) {
            assertThat(allocator.tryAcquire(THREE, request(2, 0)).blocker()).isEqualTo(Blocker.OTHER_USERS);
            assertThat(allocator.tryAcquire(THREE, request(3, 11)).blocker()).isEqualTo(Blocker.OTHER_USERS);
            other.release(other.tryAcquire(THREE, request(3, 10)).lease());
            assertThat(Device.ids(
                            allocator.tryAcquire(THREE, request(1, 0)).lease().devices()))
                    .containsExactly("b");
            loads.put("c", new ForeignGpuUsage(0, List.of(), "lost", 1));
            assertThat(allocator.tryAcquire(THREE, request(3, 1)).blocker()).isEqualTo(Blocker.GPUS_FAILED);
        }
    }

    @Test
    void aPlantedLinkIsNotFollowed() throws IOException {
        Files.createSymbolicLink(folder.resolve("gpufleet-a.lease"), folder.resolve("elsewhere"));
        try (GpuAllocator allocator = run()) {
            assertThatThrownBy(() -> allocator.tryAcquire(THREE, request(1, 0)))
                    .hasMessageContaining("not a plain file");
        }
        assertThat(folder.resolve("elsewhere")).doesNotExist();
    }

    /** Each run asks for one thing until it has it, as the dispatcher does, and gives leases back at random. */
    @Property(seed = "5", tries = 40)
    void noGpuIsOverLeasedAndNoRequestStarves(@ForAll long seed) throws IOException {
        Random random = new Random(seed);
        try (TempDirectory tempDir = TempDirectory.create()) {
            folder = tempDir.path();
            List<GpuAllocator> runs = List.of(run(), run(), run());
            Map<GpuAllocator, ResourceRequest> wishes = new HashMap<>();
            Map<GpuAllocator, Integer> waits = new HashMap<>();
            List<Map.Entry<GpuAllocator, Lease>> held = new ArrayList<>();
            for (int step = 0; step < 150; step++) {
                if (!held.isEmpty()) {
                    Map.Entry<GpuAllocator, Lease> over = held.remove(random.nextInt(held.size()));
                    over.getKey().release(over.getValue());
                }
                for (GpuAllocator run : runs) {
                    ResourceRequest wish = wishes.computeIfAbsent(
                            run, none -> request(1 + random.nextInt(3), random.nextInt(3) * (5 + random.nextInt(30))));
                    Lease lease = run.tryAcquire(THREE, wish).lease();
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
            for (GpuAllocator run : runs) {
                run.close();
            }
        }
    }

    private static void assertWithinMemory(List<Lease> leases) {
        for (Device device : THREE.devices()) {
            assertThat(leases.stream()
                            .filter(lease -> lease.devices().contains(device))
                            .mapToLong(lease -> lease.request().memory() == 0
                                    ? device.memory()
                                    : lease.request().memory())
                            .sum())
                    .isLessThanOrEqualTo(device.memory());
        }
    }

    private GpuAllocator run() {
        return new GpuAllocator(folder, device -> loads.getOrDefault(device.id(), ForeignGpuUsage.NONE));
    }

    private static ResourceRequest request(int gpus, long gibibytes) {
        return new ResourceRequest(gpus, gibibytes * GIB, false, Set.of(), Duration.ZERO);
    }

    private static GpuInventory gpus(boolean exclusive, String... uuids) {
        return GpuInventory.of(
                Presence.PRESENT,
                Stream.of(uuids)
                        .map(uuid -> new Device(
                                new GpuInfo("H100", uuid, 80 * GIB, null), Vendor.NVIDIA, uuid, uuid, exclusive))
                        .toList(),
                "");
    }
}
