package gpufleet.agent.host;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.function.LongSupplier;

/**
 * A bash script, with where it runs and what is added to its environment.
 *
 * @param limit how long it may go without a change in {@code progress}
 */
public record ShellCommand(
        String script,
        Path dir,
        Map<String, String> env,
        Duration limit,
        LongSupplier progress,
        ProcessMeter meter,
        StallObserver observer) {
    public ShellCommand(
            String script,
            Path dir,
            Map<String, String> env,
            Duration limit,
            LongSupplier progress,
            ProcessMeter meter) {
        this(script, dir, env, limit, progress, meter, StallObserver.NONE);
    }
}
