package gpufleet.agent.runner;

import gpufleet.agent.protocol.Finding;
import gpufleet.agent.util.PaddedPaths;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads the first fault in a kernel from the lines of compute-sanitizer, or from the driver's line for a failed assertion. */
public final class FindingParser {
    private static final String MARK = "========= ";
    private static final int MAX_LINES = 40;
    private static final int MAX_LINE_LENGTH = 4000;

    private static final Pattern ASSERTION = Pattern.compile("([^\\s:]++:\\d++): (.+?): (?:block: \\[[\\d,]++],"
            + " thread: \\[([\\d,]++)] A|Device-side a)ssertion `(.*)[`'] failed");

    private static final Pattern ACCESS =
            Pattern.compile("(Invalid|Uninitialized) __(\\w+)__ (?:memory )?(\\w+) of size (\\d+).*");

    private static final Pattern RACE = Pattern.compile("Error: Race reported between (\\w+) access (at .*)");
    private static final Pattern OTHER_ACCESS = Pattern.compile("and (\\w+) access at .*");
    private static final Pattern FRAME = Pattern.compile(
            "(?:at|Device Frame:) ?(?:\\[clone .*] )?(.+?)" + "(?:\\+0x\\p{XDigit}++)?(?: in (.+:\\d+))?");

    /** The format of a stack frame before CUDA 12.3. */
    private static final Pattern OLD_FRAME = Pattern.compile("at 0x\\p{XDigit}++ in (?:([^:]++:\\d++):)?(.+)");

    private static final Pattern THREAD = Pattern.compile("by thread (\\([\\d,]++\\)).*");

    /** CuPy compiles a kernel's source under a generated file name. */
    private static final Pattern GENERATED_FILE = Pattern.compile(".*\\.cubin\\.cu:(\\d+)");

    private static final Pattern NO_FINDING = Pattern.compile(
            "COMPUTE-SANITIZER|\\w+ SUMMARY:.*|Target application .*|Warning.*|Error: (?!Race).*|Program hit .*");

    private final List<Path> checkout;
    private final List<String> report = new ArrayList<>();
    private boolean reportEnded;
    private @Nullable Finding assertion;

    private record Frame(String function, @Nullable String place) {}

    /** @param checkout every path under which a compiler may have seen the checkout */
    public FindingParser(List<Path> checkout) {
        this.checkout = checkout;
    }

    public void read(String printed) {
        String line = PaddedPaths.shorten(printed);
        if (line.length() > MAX_LINE_LENGTH) {
            return;
        } else if (assertion == null && line.contains("ssertion `")) {
            readAssertion(line);
        }
        int mark = reportEnded ? -1 : line.indexOf(MARK);
        if (mark < 0 || (mark > 0 && line.charAt(mark - 1) == '=')) {
            return;
        }
        String text = line.substring(mark + MARK.length());
        if (text.startsWith(" ") && !report.isEmpty()) {
            report.add(text.strip());
            reportEnded = report.size() == MAX_LINES;
        } else if (report.size() > 1) {
            reportEnded = true;
        } else {
            report.clear();
            if (!text.isBlank()
                    && !text.startsWith(" ")
                    && !NO_FINDING.matcher(text).matches()) {
                report.add(text.strip());
            }
        }
    }

    /** For a failed assertion, the driver's line is preferred, since it says more than the sanitizer's report. */
    public Optional<Finding> finding() {
        return assertion != null || report.size() < 2 ? Optional.ofNullable(assertion) : Optional.of(ofReport());
    }

    private void readAssertion(String line) {
        Matcher found = ASSERTION.matcher(line);
        if (found.find()) {
            assertion = new Finding(
                    "assertion `" + found.group(4) + "` failed",
                    found.group(2).replaceFirst("^void (?=\\w+\\()", ""),
                    shown(found.group(1)),
                    found.group(3) == null ? null : "(" + found.group(3) + ")");
        }
    }

    private Finding ofReport() {
        Matcher race = RACE.matcher(report.get(0));
        List<Frame> frames = new ArrayList<>();
        for (String line : race.matches() ? List.of(race.group(2)) : report.subList(1, report.size())) {
            frame(line).ifPresent(frames::add);
        }
        List<String> places = frames.stream()
                .flatMap(frame -> Optional.ofNullable(frame.place()).stream())
                .toList();
        // Prefer a frame in the project's own code to one in a library's header.
        Optional<String> place = places.stream()
                .filter(each -> checkout.stream().anyMatch(root -> each.startsWith(root + "/")))
                .findFirst()
                .or(() -> places.stream()
                        .filter(each -> !each.contains("_intrinsics.h"))
                        .findFirst());
        return new Finding(
                race.matches() ? race(race.group(1)) : what(),
                frames.isEmpty() ? null : frames.get(frames.size() - 1).function(),
                place.map(this::shown).orElse(null),
                group(THREAD).orElse(null));
    }

    private static Optional<Frame> frame(String line) {
        Matcher old = OLD_FRAME.matcher(line);
        Matcher frame = FRAME.matcher(line);
        return old.matches()
                ? Optional.of(new Frame(old.group(2), old.group(1)))
                : frame.matches() ? Optional.of(new Frame(frame.group(1), frame.group(2))) : Optional.empty();
    }

    private String race(String first) {
        return ("shared-memory race of a " + first + " with a "
                        + group(OTHER_ACCESS).orElse("read or write"))
                .toLowerCase(Locale.ROOT);
    }

    private String what() {
        Matcher access = ACCESS.matcher(report.get(0));
        if (!access.matches()) {
            return report.get(0).replaceAll(" (at|on access to) 0x\\p{XDigit}+|\\.$", "");
        }
        String size =
                access.group(3) + " of " + access.group(4) + (access.group(4).equals("1") ? " byte" : " bytes");
        String memory = access.group(2).equals("global") ? "" : " of " + access.group(2) + " memory";
        if (access.group(1).equals("Uninitialized")) {
            return "uninitialized " + size + memory;
        }
        boolean misaligned = report.stream().anyMatch(line -> line.endsWith("is misaligned"));
        boolean outOfBounds = report.stream().anyMatch(line -> line.endsWith("is out of bounds"));
        return (misaligned ? "misaligned " : outOfBounds ? "" : "invalid ")
                + size
                + memory
                + (outOfBounds ? " out of bounds" : "");
    }

    private Optional<String> group(Pattern pattern) {
        return report.stream()
                .map(pattern::matcher)
                .filter(Matcher::matches)
                .map(found -> found.group(1))
                .findFirst();
    }

    /** Shortens a source location to a form that is the same on every server. */
    private String shown(String place) {
        Matcher generated = GENERATED_FILE.matcher(place);
        if (generated.matches()) {
            return "line " + generated.group(1) + " of its source";
        }
        String plain = place.replaceAll("/[^/.][^/]*/\\.\\./|/\\./", "/");
        return checkout.stream()
                .filter(root -> plain.startsWith(root + "/"))
                .map(root -> plain.substring(root.toString().length() + 1))
                .findFirst()
                .orElse(plain.startsWith("/") ? plain.substring(plain.lastIndexOf('/') + 1) : plain);
    }
}
