package gpufleet.agent.execution;

import gpufleet.agent.protocol.Overrides;
import gpufleet.agent.runner.StickyErrors;
import gpufleet.agent.runner.TestResult;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Finds the test that caused a sticky error, which is a GPU error that makes all later calls of the process fail.
 * Kernels run asynchronously, so the test that reports the error may come after the one that caused it. This class only
 * chooses the tests to try; {@link Trials} runs them.
 */
final class GpuFaultSearch {
    /** The tests that ran within this many seconds before the error are tried first. */
    private static final double RECENT_SECONDS = 30;

    private final Trials trials;
    private final Overrides blocking;

    interface Trials {
        /** Runs these tests in this order in one process. Returns their results, or none if they could not be run. */
        List<TestResult> run(List<String> tests, Overrides overrides) throws IOException;

        /** Runs these tests under the sanitizer. Returns the last one's result if the sanitizer finds a fault. */
        Optional<TestResult> diagnose(List<String> tests) throws IOException;
    }

    /**
     * @param failure the guilty test's result. If another test reported the error, it includes the overrides that
     *     reproduce it
     * @param tests the shortest sequence known to fail, which ends with the guilty test
     * @param after an earlier test without which it passes, but in which no fault was found; else null
     */
    record Blame(
            TestResult failure,
            List<String> tests,
            @Nullable String after) {}

    GpuFaultSearch(Trials trials, Overrides blocking) {
        this.trials = trials;
        this.blocking = blocking;
    }

    /**
     * @param ran a process's results, up to its first sticky error
     * @param canChoose whether the runner can run any subset of them
     */
    Blame blame(List<TestResult> ran, boolean canChoose) throws IOException {
        TestResult met = ran.get(ran.size() - 1);
        List<String> all = ran.stream().map(TestResult::name).toList();
        if (ran.size() == 1 || StickyErrors.isOwnFault(met)) {
            return new Blame(met, List.of(met.name()), null);
        }
        List<String> tests = canChoose ? all.subList(firstRecent(ran), all.size()) : all;
        Optional<TestResult> first = firstFault(tests);
        if (first.isEmpty() && tests.size() < all.size()) {
            tests = all;
            first = firstFault(tests);
        }
        if (first.isEmpty()) {
            return new Blame(met, List.of(met.name()), null);
        }
        TestResult failure =
                first.get().name().equals(met.name()) ? met : first.get().withRerunWith(blocking);
        return canChoose
                ? narrow(failure, tests.subList(0, tests.indexOf(failure.name()) + 1))
                : new Blame(failure, List.of(failure.name()), null);
    }

    /**
     * A test that never checks its launch for errors passes even with blocking launches. Run alone, it fails if the GPU
     * is asked when its process ends. Otherwise the sanitizer must examine it.
     */
    private Blame narrow(TestResult failure, List<String> tests) throws IOException {
        List<String> fewest = shortestFailingEnd(tests);
        if (fewest.size() == 1) {
            return new Blame(failure, fewest, null);
        }
        List<String> suspect = fewest.subList(0, 1);
        Optional<TestResult> alone = firstFault(suspect);
        if (alone.isPresent()) {
            return new Blame(alone.get().withRerunWith(blocking), suspect, null);
        }
        return trials.diagnose(suspect)
                .map(found -> new Blame(found.withRerunWith(Overrides.of(Overrides.Sanitizer.MEMCHECK)), suspect, null))
                .orElse(new Blame(failure, fewest, fewest.get(0)));
    }

    /**
     * The shortest suffix of the tests that still fails. The cause is usually near, so the length doubles from 1 and is
     * then bisected.
     */
    private List<String> shortestFailingEnd(List<String> tests) throws IOException {
        int passing = 0;
        int failing = tests.size();
        while (failing - passing > 1) {
            int length = Math.min(Math.max(1, 2 * passing), (passing + failing) / 2);
            if (firstFault(tests.subList(tests.size() - length, tests.size())).isPresent()) {
                failing = length;
            } else {
                passing = length;
            }
        }
        return tests.subList(tests.size() - failing, tests.size());
    }

    private Optional<TestResult> firstFault(List<String> tests) throws IOException {
        return trials.run(tests, blocking).stream()
                .filter(StickyErrors::isIn)
                .findFirst()
                .filter(result -> tests.contains(result.name()));
    }

    private static int firstRecent(List<TestResult> ran) {
        int first = ran.size() - 2;
        double seconds = ran.get(first).seconds();
        while (first > 0 && seconds + ran.get(first - 1).seconds() <= RECENT_SECONDS) {
            seconds += ran.get(--first).seconds();
        }
        return first;
    }
}
