package gpufleet.agent.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.StickyErrors;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.util.ConfinedFiles;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Reads the lines of {@code cuda_check.c} in one process's output, and gives its fault to the test that met it. From
 * there, the search for the guilty test goes on as for any sticky error.
 */
final class CudaCheckOutput {
    private static final int MAX_REPORT_BYTES = 1 << 20;
    private static final String PREFIX = "gpufleet: ";
    private static final String AT_END = PREFIX + "the GPU had failed when the program ended";
    private static final String AT_ONCE = PREFIX + "the GPU reported a fault";

    private @Nullable List<String> runningAtFault;
    private @Nullable String error;

    /** @param running gives the tests that have begun and not ended */
    void read(String line, Supplier<List<String>> running) {
        if (runningAtFault == null && (line.contains(AT_ONCE) || line.contains(StickyErrors.DEVICE_ASSERTION))) {
            runningAtFault = List.copyOf(running.get());
        } else if (error == null && line.contains(AT_END)) {
            error = line.substring(line.indexOf(AT_END) + PREFIX.length());
        }
    }

    /**
     * Fails the first test that ran when the driver reported the fault, or that has a sticky error anyway. If there is
     * none, it fails the last test.
     */
    ParsedOutput addTo(ParsedOutput parsed) {
        if (error == null || !parsed.running().isEmpty()) {
            return parsed;
        }
        List<TestResult> results = new ArrayList<>(parsed.results());
        int met = -1;
        for (int i = 0; i < results.size(); i++) {
            TestResult result = results.get(i);
            if (StickyErrors.isIn(result)) {
                return parsed;
            } else if (result.origin() == TestResult.Origin.TEST
                    && result.outcome().ran()) {
                met = i;
                if (runningAtFault != null && runningAtFault.contains(result.name())) {
                    break;
                }
            }
        }
        if (met < 0) {
            return parsed;
        }
        TestResult result = results.get(met);
        results.set(met, result.withOutcome(Outcome.FAILED, error + "\n" + result.message()));
        return new ParsedOutput(
                results, parsed.running(), parsed.completion(), true, parsed.invalid(), parsed.unfinishedOutput());
    }

    /**
     * The report has a line for each program that the library made fail. Returns one if fewer failures show such a line,
     * as under CTest's {@code WILL_FAIL}; otherwise null.
     */
    static @Nullable String hiddenFault(ParsedOutput parsed, Path tmp) throws IOException {
        Path report = tmp.resolve(CudaCheck.FILE + ".report");
        if (!Files.exists(report)) {
            return null;
        }
        String madeToFail = AT_END.substring(PREFIX.length()) + ":";
        long shown = parsed.results().stream()
                .filter(result ->
                        result.outcome().isFailure() && (result.message() + result.output()).contains(madeToFail))
                .count();
        try (InputStream in = ConfinedFiles.open(report)) {
            return new String(in.readNBytes(MAX_REPORT_BYTES), UTF_8)
                    .lines()
                    .skip(shown)
                    .findFirst()
                    .map(line -> line.replace(PREFIX, ""))
                    .orElse(null);
        }
    }
}
