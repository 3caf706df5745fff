package gpufleet.agent.util;

import java.time.Duration;
import java.util.Map;

/**
 * How a command ended.
 *
 * @param status 128 + N for death by signal N, as both Java and bash report it
 */
public record ExitStatus(int status, boolean timedOut, Duration duration) {
    private static final int SIGNAL_BASE = 128;
    private static final int LAST_SIGNAL = 31;

    /** Only the numbers on which Linux and macOS agree. */
    private static final Map<Integer, String> SIGNALS =
            Map.of(4, "SIGILL", 5, "SIGTRAP", 6, "SIGABRT", 8, "SIGFPE", 9, "SIGKILL", 11, "SIGSEGV", 15, "SIGTERM");

    public boolean ok() {
        return status == 0 && !timedOut;
    }

    public boolean signalled() {
        return status > SIGNAL_BASE && status <= SIGNAL_BASE + LAST_SIGNAL;
    }

    public double seconds() {
        return duration.toMillis() / 1000.0;
    }

    public String describe() {
        if (timedOut) {
            return "stopped at its time limit, after " + Math.round(seconds()) + " s";
        }
        int signal = status - SIGNAL_BASE;
        return signalled() ? "killed by " + SIGNALS.getOrDefault(signal, "signal " + signal) : "exit status " + status;
    }
}
