package gpufleet.plan;

import gpufleet.agent.protocol.SuitePolicy;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How a command line asks for tests to be run. Where it is null, the configuration decides. */
public record RunOptions(
        @Nullable Integer jobs,
        @Nullable Integer retries,
        int repeat,
        boolean failFast,
        boolean failOnFlaky,
        @Nullable Integer seed,
        boolean nightly,
        boolean clean) {
    public static final RunOptions DEFAULT = ofBuild(false, false);

    /** Leaves all about the tests to the configuration. */
    public static RunOptions ofBuild(boolean nightly, boolean clean) {
        return new RunOptions(null, null, 1, false, false, null, nightly, clean);
    }

    SuitePolicy applyTo(SuitePolicy policy) {
        return policy.withRetries(
                repeat > 1 ? 0 : Objects.requireNonNullElse(retries, policy.retries()),
                failOnFlaky || policy.failOnFlaky());
    }
}
