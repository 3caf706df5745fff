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
        @Nullable Integer seed,
        boolean unattended) {
    public static final Manner USUAL = new Manner(null, null, 1, false, false, null, false);
    public static final Manner UNATTENDED = new Manner(null, null, 1, false, false, null, true);

    Policy applyTo(Policy policy) {
        return policy.with(
                repeat > 1 ? 0 : Objects.requireNonNullElse(retries, policy.retries()),
                failOnFlaky || policy.failOnFlaky());
    }
}
