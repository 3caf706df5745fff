package gpufleet.plan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Listed;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ShardMap;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.model.PinnedCommit;
import gpufleet.model.Plan;
import gpufleet.model.Plan.ServerJob;
import gpufleet.state.JobState;
import gpufleet.timing.TimingCache;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Tests of long-tailed length, a thousand to a shard: the real learner, planner and shard map, with simulated agents. */
public class ShardSimulationTest {
    private static final int TESTS_PER_SHARD = 1_000;

    private record Simulated(double planningSeconds, double firstRun, double secondRun, double withVaryingTimes) {}

    /** A first run has no times to go by, so its bound only keeps it from getting worse. */
    @Test
    void eachRunEndsWithinItsFactorOfTheLowerBound() throws IOException {
        Simulated ratios = simulate(100);
        assertThat(ratios.firstRun()).isStrictlyBetween(1.0, 1.65);
        assertThat(ratios.secondRun()).isStrictlyBetween(1.0, 1.005);
        assertThat(ratios.withVaryingTimes()).isStrictlyBetween(1.0, 1.06);
    }

    /** For the benchmark, which takes a million tests and alone looks at the time. */
    public static void main(String[] args) throws IOException {
        System.out.println(simulate(1_000));
    }

    private static Simulated simulate(int shards) throws IOException {
        Planner planner = Planners.of(
                "SERVERS=c\nSLURM=yes\nSHARDS=" + shards + "\nBACKENDS=b\n",
                "backends.b.needs = none\nsuites.s { runner = command, command = x }");
        Random dice = new Random(1);
        // The median is a second. The longest are cut to half a shard's time, or one of them alone would be the bound.
        double[] usual = DoubleStream.generate(() -> Math.min(1500, Math.exp(1.5 * dice.nextGaussian())))
                .limit(shards * TESTS_PER_SHARD)
                .toArray();

        List<JobState> first = new ArrayList<>();
        double firstRatio = play(plan(planner, TimingCache.EMPTY), usual, 0, first);
        TimingCache timingCache = TimingCache.EMPTY.with(first);
        first.clear();

        long start = System.nanoTime();
        Plan plan =
                plan(planner, Json.read(Path.of("past"), Json.text(timingCache).getBytes(UTF_8), TimingCache.class));
        Plan stored = Json.read(Path.of("plan"), Json.text(plan).getBytes(UTF_8), Plan.class);
        double planning = (System.nanoTime() - start) / 1e9;
        return new Simulated(
                planning,
                firstRatio,
                play(stored, usual, 0, new ArrayList<>()),
                play(stored, usual, 0.1, new ArrayList<>()));
    }

    private static Plan plan(Planner planner, TimingCache timingCache) {
        return planner.plan(
                "r",
                new PinnedCommit("main", null, "c1"),
                new PlanningInputs(timingCache, null, null, Map.of(), List.of()));
    }

    /** Returns the longest shard over the lower bound. Each test takes its usual time, give or take the noise. */
    private static double play(Plan plan, double[] usual, double noise, List<JobState> states) {
        Random dice = new Random(2);
        List<ServerJob> shards = plan.servers().get(0).withSlurmTasks().stream()
                .filter(part -> part.job().listsTests())
                .toList();
        ShardMap map = shards.get(0)
                .job()
                .shardAssignments()
                .get("b/s")
                .levels()
                .get(0)
                .map();
        Map<Integer, List<Integer>> testsOfShard = IntStream.range(0, usual.length)
                .boxed()
                .collect(Collectors.groupingBy(test -> map.owner("t" + test, null)));
        double total = 0;
        double longestTest = 0;
        double longestShard = 0;
        for (ServerJob shard : shards) {
            List<Integer> own = testsOfShard.get(shard.job().slurm().task());
            JobState state = new JobState(shard);
            state.apply(new Listed(
                    "b",
                    "s",
                    own.stream().map(test -> TestUnit.single("t" + test)).toList(),
                    List.of(),
                    0,
                    null,
                    null,
                    new SuiteTotals(usual.length, 1, 1)));
            double busy = 0;
            for (int test : own) {
                double seconds = usual[test] * Math.exp(noise * dice.nextGaussian());
                state.apply(new Tested(
                        1,
                        "b",
                        "s",
                        "t" + test,
                        "t" + test,
                        Outcome.PASSED,
                        1,
                        seconds,
                        "",
                        null,
                        null,
                        null,
                        null,
                        null,
                        null));
                busy += seconds;
                longestTest = Math.max(longestTest, seconds);
            }
            state.apply(new JournalEvent.Ended(2, false));
            states.add(state);
            total += busy;
            longestShard = Math.max(longestShard, busy);
        }
        return longestShard / Math.max(total / shards.size(), longestTest);
    }
}
