package gpufleet.model;

import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Unit;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** One suite on one backend of one server, as far as the journal has got. */
public final class SuiteState {
    private final Listed listed;
    private final List<String> expected;
    private final Map<String, Tested> reported = new LinkedHashMap<>();
    private final Set<String> unitsHeard = new HashSet<>();
    private long began;
    private long lastHeard;

    SuiteState(Listed listed) {
        this.listed = listed;
        this.expected =
                listed.units().stream().flatMap(unit -> unit.names().stream()).toList();
    }

    /** The name under which the agent announces it. */
    public static String key(String backend, String suite) {
        return backend + "/" + suite;
    }

    void begin(long at) {
        began = at;
    }

    /** A later attempt replaces an earlier. Of two results of one attempt, or of two units, the worse stands. */
    void add(Tested test, Map<Outcome, Integer> counts) {
        lastHeard = test.at();
        Tested old = reported.get(test.name());
        boolean later = old != null && old.unit().equals(test.unit()) && test.attempts() > old.attempts();
        if (old == null || later || test.outcome().worseThan(old.outcome())) {
            reported.put(test.name(), test);
            counts.merge(test.outcome(), 1, Integer::sum);
            if (old != null) {
                counts.computeIfPresent(old.outcome(), (outcome, count) -> count == 1 ? null : count - 1);
            }
        }
        unitsHeard.add(test.unit());
    }

    public Listed listed() {
        return listed;
    }

    public List<String> expected() {
        return expected;
    }

    /** Whether there are results, and none of them shows the code either working or broken. */
    public static boolean idle(List<Tested> results) {
        return !results.isEmpty()
                && results.stream()
                        .allMatch(test ->
                                test.outcome().harmless() && !test.outcome().pass());
    }

    int done() {
        return reported.size();
    }

    /** From its start to its latest result. */
    double seconds() {
        return reported.isEmpty() ? 0 : Math.max(0, lastHeard - began) / 1000.0;
    }

    /** A result for every listed test and open unit, in the list's order, and then any that were not listed. */
    public List<Tested> results(String whyMissing) {
        Map<String, Tested> rest = new LinkedHashMap<>(reported);
        Set<String> families = reported.keySet().stream().map(Unit::family).collect(Collectors.toSet());
        List<Tested> results = new ArrayList<>();
        for (Unit unit : listed.units()) {
            for (String name : unit.names()) {
                Tested test = rest.remove(name);
                if (test != null) {
                    results.add(test);
                } else if (unit.tests().isEmpty() ? !unitsHeard.contains(name) : !families.contains(name)) {
                    results.add(new Tested(
                            0,
                            listed.backend(),
                            listed.suite(),
                            unit.name(),
                            name,
                            Outcome.NOT_RUN,
                            0,
                            0,
                            whyMissing,
                            null));
                }
            }
        }
        results.addAll(rest.values());
        return results;
    }
}
