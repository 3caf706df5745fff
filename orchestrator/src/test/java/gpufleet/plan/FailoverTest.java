package gpufleet.plan;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Listed;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.protocol.ShardAssignment;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.model.PinnedCommit;
import gpufleet.model.Plan;
import gpufleet.model.Plan.ServerJob;
import gpufleet.state.JobState;
import gpufleet.state.LaunchState;
import gpufleet.state.ShardGroup;
import gpufleet.timing.StartupEstimator;
import gpufleet.timing.TimingCache;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.Verdict;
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

/** The real planner, rules and evaluator, with simulated agents: each runs what its shard gives it until it is lost. */
class FailoverTest {
    private final Map<String, Integer> runs = new HashMap<>();
    private List<TestUnit> units;
    private Random random;

    @Property(seed = "7", tries = 150)
    void everyTestRunsOnceAndEndsWithOneResultWhoeverIsLost(@ForAll long seed) throws IOException {
        random = new Random(seed);
        units = IntStream.rangeClosed(0, random.nextInt(30))
                .mapToObj(unit -> new TestUnit(
                        "u" + unit,
                        IntStream.rangeClosed(0, random.nextInt(9))
                                .mapToObj(test -> "u" + unit + "::" + test)
                                .toList()))
                .toList();
        List<String> all = units.stream().flatMap(unit -> unit.tests().stream()).toList();
        Planner planner = Planners.of(
                "SERVERS=a b c d\nPOOL=p\nBACKENDS=b\n",
                "backends.b.needs = none\nsuites.s { runner = pytest, command = x }");
        TimingCache timingCache = TimingCache.EMPTY;
        for (int night = 0; night < 3; night++) {
            runs.clear();
            Plan plan = planner.plan(
                    "r",
                    new PinnedCommit("main", null, "c1"),
                    new PlanningInputs(timingCache, null, null, Map.of(), List.of()));
            List<JobState> states = new ArrayList<>(
                    plan.servers().stream().map(job -> play(job, 3)).toList());
            boolean allEnded = states.stream().allMatch(JobState::ended);
            assertThat(RunResult.of(plan, states).verdict() == Verdict.GREEN).isEqualTo(allEnded);

            List<JobState> failovers = FailoverPlanner.of(
                            ShardGroup.among(states).get(0))
                    .stream()
                    .map(job -> play(job, 10))
                    .toList();
            states.addAll(failovers);
            RunResult result = RunResult.of(plan, states);

            boolean fixed =
                    allEnded || (!failovers.isEmpty() && failovers.stream().allMatch(JobState::ended));
            assertThat(result.verdict()).isEqualTo(fixed ? Verdict.GREEN : Verdict.INCOMPLETE);
            assertThat(runs.values()).allMatch(count -> count == 1);
            assertThat(result.tests()).map(Tested::name).doesNotHaveDuplicates();
            assertThat(result.tests())
                    .filteredOn(test -> test.outcome().isPass())
                    .map(Tested::name)
                    .containsExactlyInAnyOrderElementsOf(fixed ? all : runs.keySet());
            timingCache = timingCache.with(states);
        }
    }

    @Test
    void aSearchOfDynamicUnitsThatLostItsGpusIsHandedOverThoughItListedNothing() throws IOException {
        Plan plan = Planners.of(
                        "SERVERS=a b\nPOOL=p\nBACKENDS=b\n",
                        "backends.b.needs = none\nsuites.s { runner = maven, command = x }",
                        "Fft*")
                .plan(
                        "r",
                        new PinnedCommit("main", null, "c1"),
                        new PlanningInputs(TimingCache.EMPTY, null, null, Map.of(), List.of()));
        List<JobState> states = plan.servers().stream().map(JobState::new).toList();
        states.forEach(state ->
                state.apply(new Listed("b", "s", List.of(), List.of(), 1, null, null, new SuiteTotals(0, 0, 1))));
        states.get(0).apply(new JournalEvent.Fault(JobStatus.GPU_BUSY, "1 unit did not run", null));
        states.forEach(state -> state.apply(new JournalEvent.Ended(1, false)));

        assertThat(FailoverPlanner.of(ShardGroup.among(states).get(0)))
                .map(ServerJob::name)
                .containsExactly("b");
    }

    @Test
    void aFirstTestIsNotChargedWithWhatEveryProcessSpendsOnWarmingUp() {
        StartupEstimator startups = new StartupEstimator();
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

    @Property(seed = "8", tries = 150)
    void aClustersLostShardsAreSubmittedOnceMoreWithoutWhatTheyFinished(@ForAll long seed) throws IOException {
        random = new Random(seed);
        runs.clear();
        units = IntStream.rangeClosed(0, random.nextInt(30))
                .mapToObj(unit -> TestUnit.single("t" + unit))
                .toList();
        Plan plan = Planners.of(
                        "SERVERS=c\nSLURM=yes\nSHARDS=4\nBACKENDS=b\n",
                        "backends.b.needs = none\nsuites.s { runner = command, command = x }")
                .plan(
                        "r",
                        new PinnedCommit("main", null, "c1"),
                        new PlanningInputs(TimingCache.EMPTY, null, null, Map.of(), List.of()));
        List<JobState> states = submit(plan.servers().get(0), 3);
        boolean whole = ShardGroup.among(states).get(0).members().stream().allMatch(JobState::ended);
        List<ServerJob> again = FailoverPlanner.of(ShardGroup.among(states).get(0));
        assertThat(again).hasSize(whole ? 0 : 1);
        assertThat(RunResult.of(plan, states).verdict() == Verdict.GREEN).isEqualTo(whole);

        again.forEach(job -> states.addAll(submit(job, 5)));
        ShardGroup group = ShardGroup.among(states).get(0);
        RunResult result = RunResult.of(plan, states);
        assertThat(result.verdict())
                .isEqualTo(group.failovers().stream().allMatch(JobState::ended) ? Verdict.GREEN : Verdict.INCOMPLETE);
        assertThat(runs.values()).allMatch(count -> count == 1);
        assertThat(result.tests())
                .filteredOn(test -> test.outcome().isPass())
                .map(Tested::name)
                .containsExactlyInAnyOrderElementsOf(runs.keySet());
        assertThat(result.verdict() != Verdict.GREEN || runs.size() == units.size())
                .isTrue();
        assertThat(FailoverPlanner.of(group)).as("there is no third try").isEmpty();
    }

    /** The submitter finds the build up to date. Slurm reports every shard that does not end as lost. */
    private List<JobState> submit(ServerJob job, int odds) {
        List<ServerJob> jobs = job.withSlurmTasks();
        List<JobState> states = new ArrayList<>(List.of(new JobState(jobs.get(0)), new JobState(jobs.get(1))));
        Stream.of(
                        new JournalEvent.CheckedOut("c1"),
                        new JournalEvent.Submitted(null, "7"),
                        new JournalEvent.Ended(1, false))
                .forEach(states.get(0)::apply);
        states.get(1).setLaunchState(LaunchState.NONE.atStage(LaunchState.Stage.ABANDONED));
        for (ServerJob shard : jobs.subList(2, jobs.size())) {
            JobState state = play(shard, odds);
            state.setLaunchState(LaunchState.NONE.failed(JobStatus.LOST, "NODE_FAIL"));
            states.add(state);
        }
        return states;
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
                new ProcessUsage(process, 0, 70, List.of(), null, null, null, null, null),
                null,
                null,
                null,
                null);
    }

    /** One job in so many is down from the start, and as many are lost on the way. */
    private JobState play(ServerJob job, int odds) {
        JobState state = new JobState(job);
        int fate = random.nextInt(2 * odds);
        if (fate < 2) {
            state.setLaunchState(LaunchState.NONE.failed(fate == 0 ? JobStatus.UNREACHABLE : JobStatus.LOST, "gone"));
        }
        if (fate == 0) {
            return state;
        }
        ShardAssignment assignment = job.job().shardAssignments().get("b/s");
        List<TestUnit> own = units.stream()
                .map(unit -> new TestUnit(
                        unit.name(),
                        unit.tests().stream()
                                .filter(test -> assignment.contains(unit.name(), test)
                                        && !assignment.done().contains(test))
                                .toList()))
                .filter(unit -> !unit.tests().isEmpty())
                .toList();
        SuiteTotals whole = new SuiteTotals(
                units.stream().mapToInt(unit -> unit.tests().size()).sum(), 1, 1 + random.nextInt(3));
        state.apply(new JournalEvent.CheckedOut("c1"));
        state.apply(new Listed("b", "s", own, List.of(), 0, null, null, whole));
        for (TestUnit unit : own) {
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
                        null,
                        null,
                        null));
            }
        }
        if (fate != 1) {
            state.apply(new JournalEvent.Ended(2, false));
        }
        return state;
    }
}
