package gpufleet.model;

import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Outcome;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** One suite on one backend of one server, as far as the journal has got. */
public final class SuiteState {
    private final Listed listed;
    private final List<String> expected;
    private final Map<String, Tested> reported = new LinkedHashMap<>();
    private long began;
    private long lastHeard;

    SuiteState(Listed listed) {
        this.listed = listed;
        this.expected =
                listed.units().stream().flatMap(unit -> unit.tests().stream()).toList();
    }

    /** The name under which the agent announces it. */
    public static String key(String backend, String suite) {
        return backend + "/" + suite;
    }

    void begin(long at) {
        began = at;
    }

    /** Returns whether the name is new. Of two results for one name, a later good one never hides a bad one. */
    boolean add(Tested test) {
        lastHeard = test.at();
        Tested old = reported.get(test.name());
        if (old == null || old.outcome().harmless() || test.outcome().failure()) {
            reported.put(test.name(), test);
        }
        return old == null;
    }

    public Listed listed() {
        return listed;
    }

    public List<String> expected() {
        return expected;
    }

    int done() {
        return reported.size();
    }

    /** From its start to its latest result. */
    double seconds() {
        return reported.isEmpty() ? 0 : Math.max(0, lastHeard - began) / 1000.0;
    }

    /** A result for every listed test, in the list's order, and then any that were not listed. */
    List<Tested> results(String whyMissing) {
        Map<String, Tested> rest = new LinkedHashMap<>(reported);
        List<Tested> results = new ArrayList<>();
        for (String name : expected) {
            Tested test = rest.remove(name);
            results.add(
                    test != null
                            ? test
                            : new Tested(
                                    0,
                                    listed.backend(),
                                    listed.suite(),
                                    name,
                                    Outcome.NOT_RUN,
                                    0,
                                    0,
                                    whyMissing,
                                    null));
        }
        results.addAll(rest.values());
        return results;
    }
}
