package gpufleet.state;

import gpufleet.agent.protocol.JournalEvent.Listed;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestUnit;
import java.util.ArrayList;
import java.util.Collections;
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

    private final Set<String> dynamicUnits = new HashSet<>();
    private final Set<String> completed = new HashSet<>();
    private final Set<String> needWhole = new HashSet<>();

    /** The dynamic units and parameterized tests that have a result under another name. */
    private final Set<String> reported = new HashSet<>();

    /** The tests of listed units that have a result, though this job did not list them. */
    private final Set<String> unlisted = new HashSet<>();

    private final int expected;
    private @Nullable Tested last;
    private int done;
    private long began;

    SuiteState(Listed listed) {
        this.listed = listed;
        for (TestUnit unit : listed.units()) {
            if (unit.tests().isEmpty()) {
                dynamicUnits.add(unit.name());
            }
            unit.names().forEach(name -> entries.put(name, missing(unit.name(), name, "")));
        }
        this.expected = entries.size();
    }

    /** Whether it stands for a result that the journal does not hold. */
    public static boolean isMissing(Tested test) {
        return test.at() == 0 && test.attempts() == 0 && test.outcome() == Outcome.NOT_RUN;
    }

    /** Whether there are results, and none of them shows the code either working or broken. */
    public static boolean nonePassedOrFailed(List<Tested> results) {
        return !results.isEmpty()
                && results.stream()
                        .allMatch(test ->
                                test.outcome().isAcceptable() && !test.outcome().isPass());
    }

    void begin(long at) {
        began = began == 0 ? at : began;
    }

    void markComplete(List<String> names) {
        completed.addAll(names);
    }

    void markNeedsWhole(String unit) {
        needWhole.add(unit);
    }

    /** The units that gave another answer when they were split, or shared a process. */
    public Set<String> unitsThatNeedWhole() {
        return Set.copyOf(needWhole);
    }

    /** A later attempt replaces an earlier. Of two results of one attempt, or of two units, the worse stands. */
    void add(Tested test, Map<Outcome, Integer> counts) {
        Tested old = entries.get(test.name());
        boolean first = old == null || isMissing(old);
        last = deduplicated(test, old);
        if (old == null || first || replaces(test, old)) {
            entries.put(last.name(), last);
            counts.merge(test.outcome(), 1, Integer::sum);
            done += first ? 1 : 0;
            if (old != null && !first) {
                counts.computeIfPresent(old.outcome(), (outcome, count) -> count == 1 ? null : count - 1);
            }
        }
        if (dynamicUnits.contains(test.unit())) {
            reported.add(test.unit());
        } else if (old == null && entries.containsKey(TestUnit.parameterizedName(test.name()))) {
            reported.add(TestUnit.parameterizedName(test.name()));
        }
        if (old == null && !dynamicUnits.contains(test.unit())) {
            unlisted.add(test.name());
        }
    }

    private static boolean replaces(Tested test, Tested old) {
        boolean isLater = test.attempts() > old.attempts() || (old.isProvisional() && test.usage() != null);
        return test.outcome().worseThan(old.outcome()) || (isLater && old.unit().equals(test.unit()));
    }

    public Set<String> unlisted() {
        return Collections.unmodifiableSet(unlisted);
    }

    public Listed listed() {
        return listed;
    }

    /** How many tests and dynamic units were listed. */
    public int size() {
        return expected;
    }

    public List<String> expected() {
        return listed.units().stream().flatMap(unit -> unit.names().stream()).toList();
    }

    public boolean isDynamic(String unit) {
        return dynamicUnits.contains(unit);
    }

    /** The listed name that a result answers to: its own, its parameterized test's or its dynamic unit's. */
    public String listedAs(Tested test) {
        String parameterized = TestUnit.parameterizedName(test.name());
        return isDynamic(test.unit()) ? test.unit() : entries.containsKey(parameterized) ? parameterized : test.name();
    }

    /** Whether a dynamic unit or a parameterized test has reported all that it will; true of any other name. */
    public boolean isComplete(String name) {
        return completed.contains(name) || !(isDynamic(name) || name.endsWith("[*]"));
    }

    public int done() {
        return done;
    }

    /** From its start to its latest result. */
    public double seconds() {
        return last == null || began == 0 ? 0 : Math.max(0, last.at() - began) / 1000.0;
    }

    /** A result for every listed test and dynamic unit, in the list's order, and then any that were not listed. */
    public List<Tested> results(String whyMissing) {
        List<Tested> results = new ArrayList<>(entries.size());
        for (Tested test : entries.values()) {
            if (!isMissing(test)) {
                results.add(test);
            } else if (!reported.contains(test.name())) {
                results.add(missing(test.unit(), test.name(), whyMissing));
            }
        }
        return results;
    }

    private Tested missing(String unit, String name, String why) {
        return Tested.withoutProcess(0, listed, unit, name, Outcome.NOT_RUN, why);
    }

    /** A million results must fit in memory, so each shares what it can with the list and with the one before. */
    private Tested deduplicated(Tested test, @Nullable Tested old) {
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
                test.remainder(),
                test.after(),
                test.measurements());
    }

    private static String same(String text, String held) {
        return text.equals(held) ? held : text;
    }
}
