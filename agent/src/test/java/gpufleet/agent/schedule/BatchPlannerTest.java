package gpufleet.agent.schedule;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.JournalEvent.Presence;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.agent.protocol.SuiteTimings.UnitTimings;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class BatchPlannerTest {
    static final long GIB = 1L << 30;
    private static final ResourceRequest ONE_GPU = new ResourceRequest(1, 0, false, Set.of(), Duration.ZERO);

    private final List<WorkItem> work = new ArrayList<>();
    private final Map<String, UnitTimings> timings = new HashMap<>();

    @Test
    void withSlowStartsEachSlotGetsOneProcessOfLikeLength() {
        Random random = new Random(1);
        for (int file = 0; file < 48; file++) {
            unit("f" + file, file == 0 ? 100 : 1 + random.nextInt(20), 0.1 + random.nextDouble() / 4, GIB);
        }

        List<WorkItem> packed = pack(16, 5, true);

        assertThat(packed).hasSize(16);
        assertThat(packed.get(0).seconds())
                .isLessThan(
                        1.05 * packed.stream().mapToDouble(WorkItem::seconds).sum() / 16);
    }

    @Test
    void longUnitsStayApartAndGoFirstWhileShortOnesShare() {
        unit("short", 1, 4, 0);
        IntStream.range(0, 500).forEach(i -> unit("quick" + i, 1, 0.002, 0));
        unit("long", 1, 60, 0);

        assertThat(pack(2, 0.04, false))
                .map(each -> each.batch().name())
                .containsExactly("long", "short", "quick0 and 499 more");
    }

    @Test
    void aLargeUnitKeepsItsProcessAndOneOfUnknownSizeGetsAFairShare() {
        IntStream.range(0, 20).forEach(i -> unit("small" + i, 1, 1, GIB));
        unit("large", 1, 1, 30 * GIB);
        unit("huge", 1, 1, 79 * GIB);
        work.add(new WorkItem("new", Batch.of(TestUnit.single("new")), ONE_GPU));

        Map<String, Long> memory = pack(8, 5, true).stream()
                .collect(Collectors.toMap(
                        each -> each.batch().name(), each -> each.request().memory()));

        assertThat(memory).containsEntry("large", 36 * GIB).containsEntry("small0 and 2 more", (long) (1.2 * GIB));
        assertThat(memory).containsValue(9 * GIB);
        assertThat(memory.keySet()).anyMatch(name -> name.startsWith("huge") && memory.get(name) == 0);
    }

    @Test
    void aFirstRunOfSlowStartsSharesTheGpuAmongOneProcessASlot() {
        IntStream.range(0, 48).forEach(i -> unit("f" + i, 1 + i % 20, 0, 0));

        assertThat(new BatchPlanner(gpus(1), 16, true, true).queue(work, null, true, 5))
                .hasSize(16)
                .allMatch(each -> each.request().memory() == 72 * GIB / 16
                        && each.parts().stream().noneMatch(WorkItem::isPiece));
    }

    @Test
    void aFirstRunRaisesItsSharesToThePeaksThatItSees() {
        IntStream.range(0, 48).forEach(i -> unit("f" + i, 1, 0, 0));
        WorkQueue queue = new BatchPlanner(gpus(1), 16, false, false).queue(work, null, true, 0);

        WorkItem first = queue.take(queue.iterator().next(), next -> true);
        queue.finished(first, 1, new DispatchRound.WorkDone(List.of(), 1, 10 * GIB));

        assertThat(queue).hasSize(47).allMatch(each -> each.request().memory() == 12 * GIB);
    }

    @Property(seed = "11", tries = 200)
    void everyTestIsInExactlyOneProcessThatFitsACommandLine(@ForAll long seed) {
        Random random = new Random(seed);
        work.clear();
        for (int i = random.nextInt(300); i >= 0; i--) {
            unit(
                    "u" + i + "x".repeat(random.nextInt(60)),
                    1 + random.nextInt(30),
                    Math.exp(2 * random.nextGaussian() - 4),
                    random.nextInt(3) * random.nextInt(45) * GIB);
        }
        BatchPlanner planner = new BatchPlanner(
                gpus(1 + random.nextInt(3)), 1 + random.nextInt(16), random.nextBoolean(), random.nextBoolean());

        List<WorkItem> packed =
                planner.plan(work, new SuiteTimings(0, random.nextDouble() * 5, 0.1, timings), random.nextBoolean());

        assertThat(tests(packed).sorted().toList())
                .isEqualTo(tests(work).sorted().toList());
        assertThat(packed)
                .allMatch(each -> BatchPlanner.argumentLength(each) <= BatchPlanner.MAX_ARGUMENT_LENGTH
                        && planner.inventory().slots(each.request(), 1) > 0);
        assertThat(packed.stream().flatMap(each -> each.parts().stream()))
                .allMatch(part -> part.batch().tests().stream().allMatch(test -> test.startsWith(part.unit() + "::")));
    }

    static GpuInventory gpus(int count) {
        return GpuInventory.of(
                Presence.PRESENT,
                IntStream.range(0, count)
                        .mapToObj(i -> "GPU-" + i)
                        .map(id -> new Device(new GpuInfo("H100", id, 80 * GIB, null), Vendor.NVIDIA, id, id, false))
                        .toList(),
                "");
    }

    private static Stream<String> tests(List<WorkItem> work) {
        return work.stream().flatMap(each -> each.batch().tests().stream());
    }

    private List<WorkItem> pack(int jobs, double startup, boolean auto) {
        return new BatchPlanner(auto ? gpus(1) : GpuInventory.NOT_NEEDED, jobs, true, true)
                .plan(work, new SuiteTimings(0, startup, 1, timings), auto);
    }

    private void unit(String name, int tests, double each, long memory) {
        work.add(new WorkItem(
                name,
                Batch.of(new TestUnit(
                        name,
                        IntStream.range(0, tests).mapToObj(i -> name + "::" + i).toList())),
                ONE_GPU));
        timings.put(name, new UnitTimings(tests, each, Map.of(), memory == 0 ? null : memory));
    }
}
