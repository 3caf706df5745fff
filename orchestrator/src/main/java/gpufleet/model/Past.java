package gpufleet.model;

import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.StoredNames;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What earlier runs showed. It can be made again from their journals.
 *
 * @param servers by name
 * @param costs by a server's name or, since its members swap tests, a pool's; and then by {@link Job#key}
 */
@StoredNames("format servers costs")
public record Past(int format, Map<String, OfServer> servers, Map<String, Map<String, Costs>> costs)
        implements Json.Stored {
    public static final Past NOTHING = new Past(Json.FORMAT, Map.of(), Map.of());

    public Past {
        costs = Objects.requireNonNullElse(costs, Map.of());
    }

    /**
     * @param hardware the best presence seen of each kind
     * @param steps the seconds that each build step took when it last ran
     * @param suites by {@link Job#key}
     */
    @StoredNames("hardware steps suites")
    public record OfServer(Map<String, String> hardware, Map<String, Double> steps, Map<String, Pace> suites) {}

    /** @param lanes in a pool, how many units it could run at once */
    @StoredNames("tests seconds lanes")
    public record Pace(int tests, double seconds, @Nullable Integer lanes) {}

    public OfServer of(String server) {
        return servers.getOrDefault(server, new OfServer(Map.of(), Map.of(), Map.of()));
    }

    public Map<String, Costs> costsOf(String server, @Nullable String pool) {
        return costs.getOrDefault(owner(server, pool), Map.of());
    }

    /** @param states all those of one run */
    public Past with(List<ServerState> states) {
        Map<String, OfServer> allServers = new TreeMap<>(servers);
        Map<String, List<ServerState>> owners = new TreeMap<>();
        for (ServerState state : states) {
            if (!state.job().inherits()) {
                allServers.put(state.name(), learn(allServers.getOrDefault(state.name(), of(state.name())), state));
            }
            if (state.job().lists()) {
                owners.computeIfAbsent(owner(state.name(), state.assignment().pool()), key -> new ArrayList<>())
                        .add(state);
            }
        }
        Map<String, Map<String, Costs>> allCosts = new TreeMap<>(costs);
        owners.forEach((owner, members) -> allCosts.put(owner, learn(costs.getOrDefault(owner, Map.of()), members)));
        return new Past(format, allServers, allCosts);
    }

    /** No server's name holds a space. */
    private static String owner(String server, @Nullable String pool) {
        return pool == null ? server : "pool " + pool;
    }

    private static OfServer learn(OfServer old, ServerState state) {
        OfServer next =
                new OfServer(new TreeMap<>(old.hardware()), new TreeMap<>(old.steps()), new TreeMap<>(old.suites()));
        state.probes().forEach((needs, probed) -> {
            if (probed.presence() == Presence.PRESENT) {
                next.hardware().put(needs.toString(), probed.presence().toString());
            } else if (probed.presence().usable()) {
                next.hardware().putIfAbsent(needs.toString(), probed.presence().toString());
            }
        });
        state.steps().stream()
                .filter(step -> step.ran())
                .forEach(s -> next.steps().put(s.step(), s.seconds()));
        state.suites().forEach((key, suite) -> {
            Whole whole = suite.listed().whole();
            if ((suite.done() > 0 || whole != null) && !state.job().choice().narrows() && !state.cancelled()) {
                next.suites().put(key, new Pace(suite.done(), suite.seconds(), whole == null ? null : whole.lanes()));
            }
        });
        return next;
    }

    private static Map<String, Costs> learn(Map<String, Costs> old, List<ServerState> members) {
        Map<String, List<SuiteState>> suites = new TreeMap<>();
        members.forEach(member -> member.suites()
                .forEach((key, suite) ->
                        suites.computeIfAbsent(key, none -> new ArrayList<>()).add(suite)));
        Job job = members.get(0).job();
        boolean sound = !job.choice().narrows()
                && members.stream()
                        .allMatch(member -> member.ended()
                                && !member.cancelled()
                                && member.faults().isEmpty()
                                && !member.failedFast());
        Map<String, Costs> next = new TreeMap<>(old);
        suites.forEach((key, states) -> {
            Listed listed = states.get(0).listed();
            boolean divisible = job.recipe().suites().stream()
                    .anyMatch(suite -> suite.name().equals(listed.suite()) && suite.divisible());
            // Nightly tests are left out of most runs, and keep their times.
            next.compute(
                    key, (same, costs) -> CostLearner.learn(costs, states, divisible, sound && listed.leftOut() == 0));
        });
        return next;
    }
}
