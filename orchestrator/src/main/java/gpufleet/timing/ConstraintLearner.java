package gpufleet.timing;

import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.SplitConstraints;
import gpufleet.state.SuiteState;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** Sums up what a run of one suite showed of how it may be split and batched. */
final class ConstraintLearner {
    /** They travel with every job. One that is left out costs a confirmation, and never the answer. */
    private static final int MAX_ENTRIES = 20_000;

    private ConstraintLearner() {}

    /** @param complete whether every test ran, so that what is missing is gone */
    static SplitConstraints learn(SplitConstraints old, List<SuiteState> suites, boolean complete) {
        List<Tested> results = suites.stream()
                .flatMap(suite -> suite.results("").stream())
                .filter(test -> test.outcome() != Outcome.NOT_RUN)
                .toList();
        Set<String> units = results.stream().map(Tested::unit).collect(Collectors.toSet());
        List<Tested> failures =
                results.stream().filter(test -> test.outcome().isFailure()).toList();

        Set<String> whole = new TreeSet<>(old.whole());
        if (complete && !old.oneProcess() && !units.isEmpty()) {
            whole.retainAll(units);
        }
        suites.forEach(suite -> whole.addAll(suite.unitsThatNeedWhole()));

        Set<String> failing = new TreeSet<>(complete ? List.of() : old.failing());
        failing.removeAll(units);
        failures.forEach(test -> failing.add(test.unit()));

        Set<Integer> skipped = new TreeSet<>(complete ? List.of() : old.skipped());
        for (Tested test : results) {
            if (test.outcome() == Outcome.SKIPPED) {
                skipped.add(SplitConstraints.hash(test.name()));
            } else if (!skipped.isEmpty()) {
                skipped.remove(SplitConstraints.hash(test.name()));
            }
        }
        boolean oneProcess = results.stream().anyMatch(Tested::followsOtherUnit)
                || (old.oneProcess() && (!complete || !failures.isEmpty()));
        return new SplitConstraints(limited(whole), limited(failing), limited(skipped), oneProcess);
    }

    private static <T> List<T> limited(Set<T> all) {
        return all.stream().limit(MAX_ENTRIES).toList();
    }
}
