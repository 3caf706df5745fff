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
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** One suite on one backend of one server, as far as the journal has got. */
public final class SuiteState {
    private final Listed listed;

    /** In the list's order. A listed name that has no result yet holds a gap. */
    private final Map<String, Tested> entries = new LinkedHashMap<>();

    private final Set<String> openUnits = new HashSet<>();
    private final Set<String> settled = new HashSet<>();

    /** The open units and families of cases that have a result under another name. */
    private final Set<String> heard = new HashSet<>();

    private final int expected;
    private @Nullable Tested last;
    private int done;
    private long began;

    SuiteState(Listed listed) {
        this.listed = listed;
        for (Unit unit : listed.units()) {
            if (unit.tests().isEmpty()) {
                openUnits.add(unit.name());
            }
            unit.names().forEach(name -> entries.put(name, gap(unit.name(), name, "")));
        }
        this.expected = entries.size();
    }

    /** Whether it stands for a result that the journal does not hold. */
    public static boolean isGap(Tested test) {
        return test.at() == 0 && test.attempts() == 0 && test.outcome() == Outcome.NOT_RUN;
    }

    /** Whether there are results, and none of them shows the code either working or broken. */
    public static boolean idle(List<Tested> results) {
        return !results.isEmpty()
                && results.stream()
                        .allMatch(test ->
                                test.outcome().harmless() && !test.outcome().pass());
    }

    void begin(long at) {
        began = began == 0 ? at : began;
    }

    void settle(List<String> names) {
        settled.addAll(names);
    }

    /** A later attempt replaces an earlier. Of two results of one attempt, or of two units, the worse stands. */
    void add(Tested test, Map<Outcome, Integer> counts) {
        Tested old = entries.get(test.name());
        boolean first = old == null || isGap(old);
        last = lean(test, old);
        if (old == null
                || first
                || test.outcome().worseThan(old.outcome())
                || (old.unit().equals(test.unit()) && test.attempts() > old.attempts())) {
            entries.put(last.name(), last);
            counts.merge(test.outcome(), 1, Integer::sum);
            done += first ? 1 : 0;
            if (old != null && !first) {
                counts.computeIfPresent(old.outcome(), (outcome, count) -> count == 1 ? null : count - 1);
            }
        }
        if (openUnits.contains(test.unit())) {
            heard.add(test.unit());
        } else if (old == null && entries.containsKey(Unit.family(test.name()))) {
            heard.add(Unit.family(test.name()));
        }
    }

    public Listed listed() {
        return listed;
    }

    /** How many tests and open units were listed. */
    public int size() {
        return expected;
    }

    public List<String> expected() {
        return listed.units().stream().flatMap(unit -> unit.names().stream()).toList();
    }

    public boolean isOpen(String unit) {
        return openUnits.contains(unit);
    }

    /** The listed name that a result answers to: its own, its family's or its open unit's. */
    public String listedAs(Tested test) {
        String family = Unit.family(test.name());
        return isOpen(test.unit()) ? test.unit() : entries.containsKey(family) ? family : test.name();
    }

    /** Whether an open unit or a family has reported all that it will; true of any other name. */
    public boolean isSettled(String name) {
        return settled.contains(name) || !(isOpen(name) || name.endsWith("[*]"));
    }

    int done() {
        return done;
    }

    /** From its start to its latest result. */
    double seconds() {
        return last == null || began == 0 ? 0 : Math.max(0, last.at() - began) / 1000.0;
    }

    /** A result for every listed test and open unit, in the list's order, and then any that were not listed. */
    public List<Tested> results(String whyMissing) {
        List<Tested> results = new ArrayList<>(entries.size());
        for (Tested test : entries.values()) {
            if (!isGap(test)) {
                results.add(test);
            } else if (!heard.contains(test.name())) {
                results.add(gap(test.unit(), test.name(), whyMissing));
            }
        }
        return results;
    }

    private Tested gap(String unit, String name, String why) {
        return Tested.unrun(0, listed, unit, name, Outcome.NOT_RUN, why);
    }

    /** A million results must fit in memory, so each shares what it can with the list and with the one before. */
    private Tested lean(Tested test, @Nullable Tested old) {
        Tested before = Objects.requireNonNullElse(last, test);
        return new Tested(
                test.at(),
                listed.backend(),
                listed.suite(),
                same(test.unit(), (old == null ? before : old).unit()),
                old == null ? test.name() : old.name(),
                test.outcome(),
                test.attempts(),
                test.seconds(),
                same(test.message(), before.message()),
                Objects.equals(test.log(), before.log()) ? before.log() : test.log(),
                Objects.equals(test.usage(), before.usage()) ? before.usage() : test.usage(),
                test.passedBefore(),
                test.remainder());
    }

    private static String same(String text, String held) {
        return text.equals(held) ? held : text;
    }
}
