package gpufleet.agent.process;

import gpufleet.agent.protocol.Finding;
import gpufleet.agent.runner.FindingParser;
import gpufleet.agent.runner.OutcomeResolver;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.StickyErrors;
import gpufleet.agent.runner.TestResult;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Finds GPU errors and sanitizer findings in one process's output, and adds them to its results. */
final class GpuFaultEvidence {
    private final List<Path> checkout;
    private final FindingParser parser;
    private @Nullable String stickyLine;

    /** @param checkout every path under which a compiler may have seen the checkout */
    GpuFaultEvidence(List<Path> checkout) {
        this.checkout = checkout;
        this.parser = new FindingParser(checkout);
    }

    void read(String line) {
        parser.read(line);
        if (stickyLine == null && StickyErrors.isIn(line)) {
            stickyLine = line.strip();
        }
    }

    /** @param sanitizerError the message of the results that failed because of the sanitizer's summary */
    Resolution addTo(Resolution resolution, @Nullable String sanitizerError) {
        Optional<Finding> finding = parser.finding();
        if (stickyLine == null && finding.isEmpty()) {
            return resolution;
        }
        List<TestResult> results = new ArrayList<>(withStickyLine(resolution.results()));
        boolean isFirst = resolution.suspects().isEmpty();
        List<Optional<Finding>> own = results.stream()
                .map(result -> StickyErrors.isIn(result) ? findingIn(result.output()) : Optional.<Finding>empty())
                .toList();
        // Tests that have processes of their own, as under CTest, can fail in different kernels.
        boolean isUnclaimed = !own.contains(finding);
        for (int i = 0; i < results.size(); i++) {
            TestResult result = results.get(i);
            boolean isSticky = StickyErrors.isIn(result);
            boolean isSanitizers = sanitizerError != null && result.message().startsWith(sanitizerError);
            boolean isProcesses = isSanitizers || (isFirst && isUnclaimed && (isSticky || result.endedItsProcess()));
            results.set(
                    i,
                    own.get(i)
                            .or(() -> isProcesses ? finding : Optional.empty())
                            .map(result::withFinding)
                            .orElse(result));
            isFirst &= !isSticky;
        }
        TestResult unattributed = resolution.unattributed();
        return new OutcomeResolver.Resolution(
                results,
                resolution.suspects(),
                unattributed == null
                        ? null
                        : finding.map(unattributed::withFinding).orElse(unattributed),
                resolution.toRerun(),
                resolution.mayHaveUnlistedRest());
    }

    /**
     * Adds the process's GPU error to the test that ended it. Such a test has no output of its own, and on AMD every
     * GPU fault ends the process.
     */
    private List<TestResult> withStickyLine(List<TestResult> results) {
        String line = stickyLine;
        if (line == null || results.stream().anyMatch(StickyErrors::isIn)) {
            return results;
        }
        return results.stream()
                .map(result -> result.outcome().isFailure() && (result.endedItsProcess() || results.size() == 1)
                        ? result.withOutcome(result.outcome(), result.message() + "\n" + line)
                        : result)
                .toList();
    }

    private Optional<Finding> findingIn(String output) {
        FindingParser own = new FindingParser(checkout);
        output.lines().forEach(own::read);
        return own.finding();
    }
}
