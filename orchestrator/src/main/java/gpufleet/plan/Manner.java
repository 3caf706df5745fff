package gpufleet.plan;

import gpufleet.agent.protocol.Policy;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** How a command line asks for tests to be run. Where it is null, the configuration decides. */
public record Manner(
        @Nullable Integer jobs,
        @Nullable Integer retries,
        int repeat,
        boolean failFast,
        boolean failOnFlaky,
        @Nullable Integer seed) {
    public static final Manner USUAL = new Manner(null, null, 1, false, false, null);

    Policy applyTo(Policy policy) {
        return policy.with(Objects.requireNonNullElse(retries, policy.retries()), failOnFlaky || policy.failOnFlaky());
    }
}
