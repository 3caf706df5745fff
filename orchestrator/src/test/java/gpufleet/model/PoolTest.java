package gpufleet.model;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.protocol.Usage;
import gpufleet.model.Plan.Assignment;
import gpufleet.plan.Background;
import gpufleet.plan.Handover;
import gpufleet.plan.Planner;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

/** The real planner, rules and judge, with agents that are played: each runs what its share gives it until it is lost. */
class PoolTest {
    private final Map<String, Integer> runs = new HashMap<>();
    private List<Unit> units;
    private Random random;

    @Property(seed = "7", tries = 150)
    void everyTestRunsOnceAndEndsWithOneResultWhoeverIsLost(@ForAll long seed) throws IOException {
        random = new Random(seed);
        units = IntStream.rangeClosed(0, random.nextInt(30))
                .mapToObj(unit -> new Unit(
                        "u" + unit,
                        IntStream.rangeClosed(0, random.nextInt(9))
                                .mapToObj(test -> "u" + unit + "::" + test)
                                .toList()))
                .toList();
        List<String> all = units.stream().flatMap(unit -> unit.tests().stream()).toList();
        Planner planner = Planners.of(
                "SERVERS=a b c d\nPOOL=p\nBACKENDS=b\n",
                "backends.b.needs = none\nsuites.s { runner = pytest, command = x }");
        Past past = Past.NOTHING;
        for (int night = 0; night < 3; night++) {
            runs.clear();
            Plan plan = planner.plan(
                    "r", new Pin("main", null, "c1"), new Background(past, null, null, Map.of(), List.of()));
            List<ServerState> states = new ArrayList<>(
                    plan.servers().stream().map(job -> play(job, 3)).toList());
            boolean allSound = states.stream().allMatch(ServerState::ended);
            assertThat(RunResult.of(plan, states).verdict() == Verdict.GREEN).isEqualTo(allSound);

            List<ServerState> heirs = Handover.of(Pool.among(states).get(0)).stream()
                    .map(job -> play(job, 10))
                    .toList();
            states.addAll(heirs);
            RunResult result = RunResult.of(plan, states);

            boolean mended = allSound || (!heirs.isEmpty() && heirs.stream().allMatch(ServerState::ended));
            assertThat(result.verdict()).isEqualTo(mended ? Verdict.GREEN : Verdict.INCOMPLETE);
            assertThat(runs.values()).allMatch(count -> count == 1);
            assertThat(result.tests()).map(Tested::name).doesNotHaveDuplicates();
            assertThat(result.tests())
                    .filteredOn(test -> test.outcome().pass())
                    .map(Tested::name)
                    .containsExactlyInAnyOrderElementsOf(mended ? all : runs.keySet());
            past = past.with(states);
        }
    }

    @Test
    void aSearchOfOpenUnitsThatLostItsCardsIsHandedOverThoughItListedNothing() throws IOException {
        Plan plan = Planners.of(
                        "SERVERS=a b\nPOOL=p\nBACKENDS=b\n",
                        "backends.b.needs = none\nsuites.s { runner = maven, command = x }",
                        "Fft*")
                .plan("r", new Pin("main", null, "c1"), new Background(Past.NOTHING, null, null, Map.of(), List.of()));
        List<ServerState> states = plan.servers().stream().map(ServerState::new).toList();
        states.forEach(
                state -> state.apply(new Listed("b", "s", List.of(), List.of(), 1, null, null, new Whole(0, 0, 1))));
        states.get(0).apply(new Event.Fault(Status.GPU_BUSY, "1 unit did not run", null));
        states.forEach(state -> state.apply(new Event.Ended(1, false)));

        assertThat(Handover.of(Pool.among(states).get(0))).map(Assignment::name).containsExactly("b");
    }

    @Test
    void aFirstTestIsNotChargedWithWhatEveryProcessSpendsOnWarmingUp() {
        Startups startups = new Startups();
        List<Tested> firsts = Stream.of(3.5, 4.5, 2.5, 60.5)
                .map(seconds -> test("first" + seconds, seconds, seconds.intValue()))
                .toList();
        startups.sample(
                firsts.stream()
                        .flatMap(first ->
                                Stream.of(first, test("next", 0.5, first.usage().process())))
                        .toList(),
                true);

        assertThat(firsts).map(startups::ownSeconds).containsExactly(0.5, 0.5, 0.5, 56.5);
    }

    private static Tested test(String name, double seconds, int process) {
        return new Tested(
                1,
                "b",
                "s",
                "u",
                name,
                Outcome.PASSED,
                1,
                seconds,
                "",
                null,
                new Usage(process, 0, 70, List.of(), null, null, null, null, null),
                null,
                null);
    }

    /** One job in so many is down from the start, and as many are lost on the way. */
    private ServerState play(Assignment job, int odds) {
        ServerState state = new ServerState(job);
        int fate = random.nextInt(2 * odds);
        if (fate < 2) {
            state.setContact(Contact.NONE.failed(fate == 0 ? Status.UNREACHABLE : Status.LOST, "gone"));
        }
        if (fate == 0) {
            return state;
        }
        Share share = job.job().shares().get("b/s");
        List<Unit> own = units.stream()
                .map(unit -> new Unit(
                        unit.name(),
                        unit.tests().stream()
                                .filter(test -> share.holds(unit.name(), test)
                                        && !share.done().contains(test))
                                .toList()))
                .filter(unit -> !unit.tests().isEmpty())
                .toList();
        Whole whole =
                new Whole(units.stream().mapToInt(unit -> unit.tests().size()).sum(), 1, 1 + random.nextInt(3));
        state.apply(new Event.CheckedOut("c1"));
        state.apply(new Listed("b", "s", own, List.of(), 0, null, null, whole));
        for (Unit unit : own) {
            for (String test : unit.tests()) {
                if (fate == 1 && random.nextInt(8) == 0) {
                    return state;
                }
                runs.merge(test, 1, Integer::sum);
                state.apply(new Tested(
                        1,
                        "b",
                        "s",
                        unit.name(),
                        test,
                        Outcome.PASSED,
                        1,
                        Math.exp(2 * random.nextGaussian()),
                        "",
                        null,
                        null,
                        null,
                        null));
            }
        }
        if (fate != 1) {
            state.apply(new Event.Ended(2, false));
        }
        return state;
    }
}
