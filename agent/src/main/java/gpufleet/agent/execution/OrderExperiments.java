package gpufleet.agent.execution;

import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Runs tests again in a chosen company, to learn what they depend on. It records nothing. */
record OrderExperiments(Dispatch dispatch) {
    interface Dispatch {
        void run(List<WorkItem> work, ResultSink sink) throws IOException;
    }

    /** By name, the worst result of each test that ran. */
    Map<String, TestAttempt> run(List<WorkItem> work) throws IOException {
        Map<String, TestAttempt> results = Collections.synchronizedMap(new LinkedHashMap<>());
        if (!work.isEmpty()) {
            dispatch.run(
                    work,
                    seen -> results.merge(
                            seen.name(),
                            seen,
                            (old, next) -> next.result()
                                            .outcome()
                                            .worseThan(old.result().outcome())
                                    ? next
                                    : old));
        }
        results.values().removeIf(seen -> seen.result().outcome() == Outcome.NOT_RUN);
        return results;
    }

    /** The tests of the work, as far as the last of these. */
    static WorkItem upTo(WorkItem whole, List<TestAttempt> tests) {
        Batch batch = whole.batch();
        int last = tests.stream()
                .mapToInt(test -> batch.indexOf(test.name()))
                .max()
                .orElse(-1);
        return last < 0 ? whole : withTests(whole, batch.tests().subList(0, last + 1));
    }

    /** Bisects the tests that come before each failure, and names the one that it needs in order to fail. */
    List<TestAttempt> explain(WorkItem whole, List<TestAttempt> failures) throws IOException {
        List<TestAttempt> explained = new ArrayList<>();
        bisect(whole, failures, 0, upTo(whole, failures).batch().tests().size() - 1, explained);
        return explained;
    }

    /** The failures pass after the first {@code passing} tests, and fail after the first {@code failing}. */
    private void bisect(
            WorkItem whole, List<TestAttempt> failures, int passing, int failing, List<TestAttempt> explained)
            throws IOException {
        List<String> tests = whole.batch().tests();
        if (failures.isEmpty() || failing - passing <= 1) {
            failures.forEach(failure -> explained.add(failure.failingOnlyAfter(
                    passing < whole.batch().indexOf(failure.name())
                            ? tests.get(passing)
                            : JournalEvent.Tested.AFTER_SEVERAL)));
            return;
        }
        int middle = (passing + failing) / 2;
        Set<Integer> own = failures.stream()
                .map(failure -> whole.batch().indexOf(failure.name()))
                .collect(Collectors.toSet());
        Map<String, TestAttempt> seen = run(List.of(withTests(
                whole,
                IntStream.range(0, tests.size())
                        .filter(i -> i < middle || own.contains(i))
                        .mapToObj(tests::get)
                        .toList())));
        Predicate<TestAttempt> fails =
                failure -> Stream.ofNullable(seen.get(failure.name())).anyMatch(TestAttempt::failed);
        bisect(whole, failures.stream().filter(fails).toList(), passing, middle, explained);
        bisect(whole, failures.stream().filter(fails.negate()).toList(), middle, failing, explained);
    }

    static WorkItem withTests(WorkItem whole, List<String> tests) {
        return whole.withBatch(new Batch(whole.batch().name(), tests, List.of(), List.of()));
    }
}
