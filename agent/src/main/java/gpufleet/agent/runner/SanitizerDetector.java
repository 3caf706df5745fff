package gpufleet.agent.runner;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Watches any runner's output for the errors of compute-sanitizer, which leaves the exit status at 0. */
public final class SanitizerDetector {
    private static final String MARK = "========= ";
    private static final Pattern ERRORS = Pattern.compile(
            MARK + "(ERROR SUMMARY: [1-9]\\d* errors?|RACECHECK SUMMARY: \\d+ hazards? displayed \\([1-9].*)");

    private @Nullable String error;

    public void read(String line) {
        if (error == null && line.contains(MARK)) {
            Matcher errors = ERRORS.matcher(line);
            error = errors.find() ? "compute-sanitizer: " + errors.group(1) : null;
        }
    }

    public @Nullable String error() {
        return error;
    }
}
