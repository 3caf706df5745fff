package gpufleet.agent.runner;

import gpufleet.agent.protocol.Finding;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Overrides;
import gpufleet.agent.util.PaddedPaths;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * One test's outcome in one process.
 *
 * @param output the end of its own output, if the framework separates that from the other tests'
 * @param measurements what the framework measured besides its time, each with its unit in its name
 * @param parent the listed test within which it ran, if it is not listed itself
 * @param rerunWith the overrides that are needed to reproduce its failure; null if none
 */
public record TestResult(
        String name,
        Outcome outcome,
        double seconds,
        String message,
        String output,
        Origin origin,
        Map<String, Double> measurements,
        @Nullable String parent,
        @Nullable Finding finding,
        @Nullable Overrides rerunWith) {
    private static final int LONGEST_MESSAGE = 1000;

    public enum Origin {
        TEST,
        /** It is about the process, such as its exit status, and no test's own failure accounts for it. */
        PROCESS,
        /** The test was listed, and its process ended normally without reporting it. */
        UNREPORTED,
        /** The test has one of two harmless outcomes, but its framework says which only if it runs alone. */
        UNCLEAR,
        /** Its name did not fit on the process's command line, so it needs another process. */
        DEFERRED,
        /** It stands for those tests of a dynamic unit that did not run, and cannot be named. */
        REMAINDER
    }

    public TestResult {
        message = PaddedPaths.shorten(message.strip());
        message = message.length() > LONGEST_MESSAGE ? message.substring(0, LONGEST_MESSAGE) + "…" : message;
        output = outcome.needsAttention() ? TailBuffer.of(PaddedPaths.shorten(output)) : "";
    }

    public TestResult(String name, Outcome outcome, double seconds, String message) {
        this(name, outcome, seconds, message, "");
    }

    public TestResult(String name, Outcome outcome, double seconds, String message, String output) {
        this(name, outcome, seconds, message, output, Origin.TEST, Map.of(), null, null, null);
    }

    public static TestResult processError(String name, double seconds, String message) {
        return new TestResult(name, Outcome.FAILED, seconds, message, "", Origin.PROCESS, Map.of(), null, null, null);
    }

    public boolean isRemainder() {
        return origin == Origin.REMAINDER;
    }

    public boolean endedItsProcess() {
        return outcome == Outcome.CRASHED || outcome == Outcome.TIMEOUT;
    }

    /** Adds the finding, whose text becomes the first line of the message. */
    public TestResult withFinding(Finding found) {
        return finding != null
                ? this
                : new TestResult(
                        name,
                        outcome,
                        seconds,
                        found.text() + "\n" + message,
                        output,
                        origin,
                        measurements,
                        parent,
                        found,
                        rerunWith);
    }

    public TestResult withRerunWith(Overrides needed) {
        return new TestResult(name, outcome, seconds, message, output, origin, measurements, parent, finding, needed);
    }

    public TestResult withOutcome(Outcome other, String why) {
        return new TestResult(name, other, seconds, why, output, origin, measurements, parent, finding, rerunWith);
    }

    public TestResult withOutput(String other) {
        return new TestResult(name, outcome, seconds, message, other, origin, measurements, parent, finding, rerunWith);
    }

    public TestResult withOrigin(Origin other) {
        return new TestResult(name, outcome, seconds, message, output, other, measurements, parent, finding, rerunWith);
    }

    public TestResult withName(String other) {
        return new TestResult(
                other, outcome, seconds, message, output, origin, measurements, parent, finding, rerunWith);
    }

    public TestResult withMeasurements(double time, Map<String, Double> others) {
        return new TestResult(name, outcome, time, message, output, origin, others, parent, finding, rerunWith);
    }

    public TestResult within(String listed) {
        return name.equals(listed)
                ? this
                : new TestResult(
                        name, outcome, seconds, message, output, origin, measurements, listed, finding, rerunWith);
    }

    /** The name of the listed test within which it ran, or else its own. */
    public String listedAs() {
        return parent == null ? name : parent;
    }
}
