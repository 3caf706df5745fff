package gpufleet.agent.runner;

import gpufleet.agent.protocol.Outcome;

/**
 * One test's outcome in one process.
 *
 * @param output the end of its own output, if the framework tells that from the other tests'
 */
public record TestResult(String name, Outcome outcome, double seconds, String message, String output) {
    private static final int LONGEST_MESSAGE = 1000;

    public TestResult {
        message = message.strip();
        message = message.length() > LONGEST_MESSAGE ? message.substring(0, LONGEST_MESSAGE) + "…" : message;
        output = outcome.needsAttention() ? TailBuffer.of(output) : "";
    }

    public TestResult(String name, Outcome outcome, double seconds, String message) {
        this(name, outcome, seconds, message, "");
    }

    public TestResult withOutcome(Outcome other, String why) {
        return new TestResult(name, other, seconds, why, output);
    }
}
