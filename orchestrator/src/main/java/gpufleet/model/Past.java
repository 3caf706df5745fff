package gpufleet.model;

import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Json;
import java.util.Map;
import java.util.TreeMap;

/** What earlier runs showed of each server, by its name. It can be made again from their journals. */
public record Past(int format, Map<String, OfServer> servers) implements Json.Stored {
    public static final Past NOTHING = new Past(Json.FORMAT, Map.of());

    /**
     * @param hardware the best presence seen of each kind
     * @param steps the seconds that each build step took when it last ran
     * @param suites by {@link SuiteState#key}
     */
    public record OfServer(Map<String, String> hardware, Map<String, Double> steps, Map<String, Pace> suites) {}

    public record Pace(int tests, double seconds) {}

    public OfServer of(String server) {
        return servers.getOrDefault(server, new OfServer(Map.of(), Map.of(), Map.of()));
    }

    public Past with(ServerState state) {
        OfServer old = of(state.name());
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
            if (suite.done() > 0 && !state.assignment().job().choice().narrows() && !state.cancelled()) {
                next.suites().put(key, new Pace(suite.done(), suite.seconds()));
            }
        });
        Map<String, OfServer> all = new TreeMap<>(servers);
        all.put(state.name(), next);
        return new Past(format, all);
    }
}
