package gpufleet.plan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Split;
import gpufleet.agent.protocol.Unit;
import gpufleet.model.Past;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.Planners;
import gpufleet.model.ServerState;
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

/** A million tests of long-tailed length on a thousand shards: the real learner, planner and shares, with agents that are played. */
public class ShardSimulationTest {
    private static final int TESTS = 1_000_000;
    private static final int SHARDS = 1_000;

    private record Simulated(double planningSeconds, double firstRun, double secondRun, double withVaryingTimes) {}

    @Test
    void aSecondRunEndsWithinFivePercentOfTheLowerBound() throws IOException {
        assertThat(simulate().secondRun()).isStrictlyBetween(1.0, 1.05);
    }

    /** For the benchmark, which alone looks at the time. */
    public static void main(String[] args) throws IOException {
        System.out.println(simulate());
    }

    private static Simulated simulate() throws IOException {
        Planner planner = Planners.of(
                "SERVERS=c\nSLURM=yes\nSHARDS=" + SHARDS + "\nBACKENDS=b\n",
                "backends.b.needs = none\nsuites.s { runner = command, command = x }");
        Random dice = new Random(1);
        // The median is a second. The longest are cut to half a shard's time, or one of them alone would be the bound.
        double[] usual = DoubleStream.generate(() -> Math.min(1500, Math.exp(1.5 * dice.nextGaussian())))
                .limit(TESTS)
                .toArray();

        List<ServerState> first = new ArrayList<>();
        double firstRatio = play(plan(planner, Past.NOTHING), usual, 0, first);
        Past past = Past.NOTHING.with(first);
        first.clear();

        long start = System.nanoTime();
        Plan plan = plan(planner, Json.read(Path.of("past"), Json.text(past).getBytes(UTF_8), Past.class));
        Plan stored = Json.read(Path.of("plan"), Json.text(plan).getBytes(UTF_8), Plan.class);
        double planning = (System.nanoTime() - start) / 1e9;
        return new Simulated(
                planning,
                firstRatio,
                play(stored, usual, 0, new ArrayList<>()),
                play(stored, usual, 0.1, new ArrayList<>()));
    }

    private static Plan plan(Planner planner, Past past) {
        return planner.plan("r", new Pin("main", null, "c1"), new Background(past, null, null, Map.of(), List.of()));
    }

    /** Returns the longest shard over the lower bound. Each test takes its usual time, give or take the noise. */
    private static double play(Plan plan, double[] usual, double noise, List<ServerState> states) {
        Random dice = new Random(2);
        List<Assignment> shards = plan.servers().get(0).withParts().stream()
                .filter(part -> part.job().lists())
                .toList();
        Split split = shards.get(0).job().shares().get("b/s").cuts().get(0).split();
        Map<Integer, List<Integer>> shares =
                IntStream.range(0, TESTS).boxed().collect(Collectors.groupingBy(test -> split.owner("t" + test, null)));
        double total = 0;
        double longestTest = 0;
        double longestShard = 0;
        for (Assignment shard : shards) {
            List<Integer> own = shares.get(shard.job().cluster().part());
            ServerState state = new ServerState(shard);
            state.apply(new Listed(
                    "b",
                    "s",
                    own.stream().map(test -> Unit.single("t" + test)).toList(),
                    List.of(),
                    0,
                    null,
                    null,
                    new Whole(TESTS, 1, 1)));
            double busy = 0;
            for (int test : own) {
                double seconds = usual[test] * Math.exp(noise * dice.nextGaussian());
                state.apply(new Tested(
                        1, "b", "s", "t" + test, "t" + test, Outcome.PASSED, 1, seconds, "", null, null, null, null));
                busy += seconds;
                longestTest = Math.max(longestTest, seconds);
            }
            state.apply(new Event.Ended(2, false));
            states.add(state);
            total += busy;
            longestShard = Math.max(longestShard, busy);
        }
        return longestShard / Math.max(total / SHARDS, longestTest);
    }
}
