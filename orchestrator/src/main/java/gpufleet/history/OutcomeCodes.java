package gpufleet.history;

import gpufleet.agent.protocol.Outcome;
import java.util.List;

/** Outcomes as the database holds them, and conditions on them in SQL. */
final class OutcomeCodes {
    static final String PASSED = " <= 1";
    static final String FLAKY = " = 1";
    static final String FAILED = " BETWEEN 2 AND 4";
    static final String FAILED_OR_FLAKY = " BETWEEN 1 AND 4";
    static final String SKIPPED = " BETWEEN 5 AND 6";
    static final String RUN = " <> 8";

    private static final List<Outcome> ORDER = List.of(
            Outcome.PASSED,
            Outcome.FLAKY,
            Outcome.FAILED,
            Outcome.CRASHED,
            Outcome.TIMEOUT,
            Outcome.SKIPPED,
            Outcome.UNSUPPORTED,
            Outcome.XFAIL,
            Outcome.NOT_RUN);

    private OutcomeCodes() {}

    static int of(Outcome outcome) {
        return ORDER.indexOf(outcome);
    }

    static Outcome outcome(int code) {
        return ORDER.get(code);
    }
}
