package gpufleet.agent.work;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Load;
import gpufleet.agent.host.Mask;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Batch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

/** Two runs of two suites each meet on three cards, with real threads and real lease files. */
class DispatcherTest {
    private static final Hardware CARDS = PackerTest.cards(3);

    private final Map<String, Integer> runs = new ConcurrentHashMap<>();
    private final List<Map.Entry<Dispatcher, Lease>> held = new ArrayList<>();

    @Property(seed = "23", tries = 25)
    void everyUnitRunsExactlyOnceAndNothingIsHeldTwice(@ForAll long seed) throws Exception {
        Random random = new Random(seed);
        runs.clear();
        Set<String> units = new HashSet<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        try (Scratch scratch = Scratch.create();
                Journal journal = new Journal(scratch.path().resolve("journal"), new Mask());
                Dispatcher one = dispatcher(scratch, journal);
                Dispatcher other = dispatcher(scratch, journal)) {
            List<Future<?>> rounds = new ArrayList<>();
            for (int suite = 0; suite < 4; suite++) {
                Dispatcher dispatcher = suite < 2 ? one : other;
                Round round = round(dispatcher, "s" + suite, random);
                round.backlog().forEach(work -> units.add(work.unit()));
                rounds.add(threads.submit(() -> {
                    dispatcher.run(round);
                    return null;
                }));
            }
            for (Future<?> round : rounds) {
                round.get(1, TimeUnit.MINUTES);
            }
        } finally {
            threads.shutdownNow();
        }

        assertThat(runs).isEqualTo(units.stream().collect(Collectors.toMap(unit -> unit, unit -> 1)));
    }

    private Round round(Dispatcher dispatcher, String name, Random random) {
        List<Work> work = new ArrayList<>();
        Demand demand = null;
        for (int i = 0; i < 20; i++) {
            demand = demand != null && random.nextBoolean()
                    ? demand
                    : new Demand(
                            random.nextInt(4) - 1,
                            random.nextInt(3) * 25 * PackerTest.GIB,
                            random.nextInt(10) == 0,
                            random.nextInt(4) == 0 ? Set.of("lock") : Set.of(),
                            Duration.ZERO);
            work.add(new Work(name + i, Batch.of(Unit.single(name + i)), demand));
        }
        Suite suite = new Suite(name, RunnerKind.CTEST, ".", Map.of(), List.of(), Map.of(), 1, null, 1, 0, 0, null);
        Backlog backlog = new Packer(CARDS, 4, true, true).backlog(work, null, false);
        return new Round(name, suite, CARDS, backlog, 4, () -> false, (next, lease) -> run(dispatcher, next, lease));
    }

    /** Some work is handed back once, as after running out of memory. */
    private Round.Done run(Dispatcher dispatcher, Work work, Lease lease) {
        Map.Entry<Dispatcher, Lease> entry = Map.entry(dispatcher, lease);
        synchronized (held) {
            held.add(entry);
            check(held.stream()
                    .filter(each -> each.getKey() == dispatcher)
                    .map(each -> each.getValue().demand())
                    .toList());
        }
        LockSupport.parkNanos(1_000_000);
        synchronized (held) {
            held.removeIf(each -> each == entry);
        }
        if (work.unit().endsWith("7") && !work.redo().uncrowded()) {
            return new Round.Done(
                    work.parts().stream()
                            .map(part -> part.alone().again(new Work.Redo(List.of(), 0, true)))
                            .toList(),
                    0);
        }
        work.batch().tests().forEach(test -> runs.merge(test, 1, Integer::sum));
        return new Round.Done(List.of(), 0);
    }

    private void check(List<Demand> ofOneRun) {
        assertThat(ofOneRun).hasSizeLessThanOrEqualTo(4);
        assertThat(ofOneRun.stream().flatMap(demand -> demand.locks().stream())).doesNotHaveDuplicates();
        assertThat(ofOneRun.size() == 1 || ofOneRun.stream().noneMatch(Demand::exclusive))
                .isTrue();
        for (Device card : CARDS.devices()) {
            assertThat(held.stream()
                            .map(Map.Entry::getValue)
                            .filter(lease -> lease.devices().contains(card))
                            .mapToLong(lease -> lease.demand().memory() == 0
                                    ? card.memory()
                                    : lease.demand().memory())
                            .sum())
                    .isLessThanOrEqualTo(card.memory());
        }
    }

    private static Dispatcher dispatcher(Scratch scratch, Journal journal) {
        Machine machine = new Machine(
                "m", "", List.of(), 4, new Job.Leasing(scratch.path().toString(), 60_000), List.of());
        return new Dispatcher(machine, device -> Load.NONE, new Processes("test"), journal);
    }
}
