package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.SortedNames;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.execution.ResultRecorder.Entry;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The latest entry of each of a suite's tests. Most tests pass at once and never run again, and of those it keeps one bit.
 */
final class ResultTable {
    private final Map<String, Entry> entries = new LinkedHashMap<>();

    /** The tests that no round will repeat. */
    private final SortedNames runOnce;

    private final BitSet passed = new BitSet();

    ResultTable(ListedSuite listed) {
        SuiteTarget target = listed.target();
        // A dynamic unit's names are held against the units of all others.
        boolean needsAll = target.job().mode().repeat() > 1
                || target.suite().policy().newTests() != null
                || listed.units().stream().anyMatch(unit -> unit.tests().isEmpty());
        this.runOnce = new SortedNames(
                needsAll ? Stream.of() : listed.units().stream().flatMap(unit -> unit.tests().stream()));
    }

    /** @param work in which the test has just reported; it stands in for that of a pass of which one bit is left */
    @Nullable
    Entry get(String test, WorkItem work) {
        Entry entry = entries.get(test);
        int index = entry == null ? runOnce.indexOf(test) : -1;
        return index >= 0 && passed.get(index)
                ? new Entry(work, 1, new TestResult(test, Outcome.PASSED, 0, ""), null, true, null)
                : entry;
    }

    void put(Entry entry) {
        String test = entry.result().name();
        boolean isPlainPass = entry.attempt() == 1 && entry.result().outcome() == Outcome.PASSED;
        int index = isPlainPass && !entries.containsKey(test) ? runOnce.indexOf(test) : -1;
        if (index >= 0) {
            passed.set(index);
        } else {
            entries.put(test, entry);
        }
    }

    /** Of those that may run again, and those that have not simply passed. */
    List<Entry> where(Predicate<Entry> condition) {
        return entries.values().stream().filter(condition).toList();
    }
}
