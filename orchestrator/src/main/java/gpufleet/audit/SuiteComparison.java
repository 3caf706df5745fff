package gpufleet.audit;

import gpufleet.agent.pattern.TestPattern;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.protocol.SuitePolicy;
import gpufleet.verdict.SuiteResult;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One suite on one backend in one place, compared test by test.
 *
 * @param agreeing how many tests have the same answer on both sides
 * @param disabled how many the recipe disables, which are not compared
 * @param obstacle why nothing could be compared; else null
 */
public record SuiteComparison(
        SuiteResult ours,
        int agreeing,
        int disabled,
        List<Difference> differences,
        @Nullable String obstacle) {
    private static final String PROCESS = "(the test process itself)";

    /** A side that lacks the test is null. */
    public record Difference(
            String test, @Nullable Tested plain, @Nullable Tested ours) {}

    static SuiteComparison of(List<Tested> plainTests, SuiteResult ours) {
        Suite suite = ours.suite();
        boolean ownReport = PlainPlan.hasOwnReport(suite);
        if (ownReport && !plainTests.isEmpty() && plainTests.stream().allMatch(SuiteComparison::isProcessFailure)) {
            Tested process = plainTests.get(0);
            return new SuiteComparison(
                    ours,
                    0,
                    0,
                    List.of(),
                    "the plain command left no report (" + process.message() + ")"
                            + (process.outcome() == Outcome.TIMEOUT ? "; raise the suite's 'timeout'" : ""));
        }
        Map<String, Deque<Tested>> plain = new LinkedHashMap<>();
        for (Tested test : plainTests) {
            String key = ownReport && isProcessFailure(test) ? PROCESS : ReportNames.withoutAddresses(test.name());
            plain.computeIfAbsent(key, unused -> new ArrayDeque<>()).add(test);
        }
        return compare(plain, ours, ownReport);
    }

    /** @param plain by their names in the report; it is emptied */
    private static SuiteComparison compare(Map<String, Deque<Tested>> plain, SuiteResult ours, boolean ownReport) {
        Suite suite = ours.suite();
        boolean plainProcessFailed = plain.containsKey(PROCESS);
        List<Difference> differences = new ArrayList<>();
        int agreeing = 0;
        int disabled = 0;
        for (Tested test : ours.tests()) {
            String key =
                    ownReport ? ReportNames.of(suite.runner(), test.name()) : ReportNames.withoutAddresses(test.name());
            Tested other = plain.getOrDefault(key, new ArrayDeque<>()).poll();
            if (test.message().equals(SuitePolicy.DISABLED)) {
                disabled++;
            } else if (other == null && plainProcessFailed && isProcessFailure(test)) {
                // Each of our processes may fail as the one plain process does.
                plain.remove(PROCESS);
            } else if (other != null && agree(suite, other, test)) {
                agreeing++;
            } else {
                differences.add(new Difference(test.name(), other, test));
            }
        }
        plain.forEach((key, rest) -> rest.forEach(
                test -> differences.add(new Difference(key.equals(PROCESS) ? PROCESS : test.name(), test, null))));
        return new SuiteComparison(ours, agreeing, disabled, differences, null);
    }

    public boolean agrees() {
        return obstacle == null && differences.isEmpty();
    }

    /** The change to the suite's recipe that is likeliest to remove the difference. */
    String advice(Difference difference) {
        Suite suite = ours.suite();
        Tested test = difference.ours();
        Outcome outcome = test == null ? Outcome.NOT_RUN : test.outcome();
        if (outcome == Outcome.TIMEOUT) {
            return "raise 'timeout'";
        } else if (outcome == Outcome.FLAKY) {
            return "'retries = 0' or 'fail-on-flaky = true' keeps a retry from hiding the failure";
        } else if (test != null
                && test.attempts() == 0
                && !test.message().isEmpty()
                && !suite.policy().labels().isEmpty()) {
            return "see what 'labels' asks for this test";
        } else if (suite.runner().isSplittable() && !suite.needsOneProcess()) {
            return "'one-process = true' runs the suite in one process, in its declared order";
        } else if (suite.jobs() != 1 && suite.runner() != RunnerKind.MAVEN) {
            return "'jobs = 1' runs the suite's tests one at a time, in their declared order";
        } else if (suite.gpus() > 0) {
            return "'gpus = all' shows each test every GPU, as the plain command does";
        }
        return "the test may be flaky, which 'gpufleet run --repeat 10' shows; 'known-failures' or 'disabled' sets it aside";
    }

    private static boolean isProcessFailure(Tested test) {
        return test.standsForUnit() && !test.outcome().isAcceptable();
    }

    /** A report does not tell a crash or a time-out from another failure, and knows nothing of known failures. */
    private static boolean agree(Suite suite, Tested plain, Tested ours) {
        Outcome expected = plain.outcome();
        Outcome seen = ours.outcome();
        return expected == seen
                || (expected.isPass() && seen.isPass())
                || (expected.isFailure()
                        && (seen.isFailure() || (seen == Outcome.XFAIL && isKnownFailure(suite, ours))));
    }

    private static boolean isKnownFailure(Suite suite, Tested test) {
        return suite.policy().knownFailures().stream()
                .flatMap(known -> TestPattern.compileAll(known.tests()).stream())
                .anyMatch(pattern ->
                        pattern.matches(test.name()) || pattern.text().equals(test.unit()));
    }
}
