package gpufleet.report;

import gpufleet.agent.protocol.Event.Built;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Status;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/** The table of servers against backends. */
final class Matrix {
    private Matrix() {}

    record Entry(String text, Tone tone) {}

    static List<String> lines(RunResult result, Screen screen) {
        boolean tested = result.plan().goal() == Goal.TEST;
        List<String> backends = result.servers().stream()
                .flatMap(server -> server.cells().stream())
                .map(Cell::backend)
                .distinct()
                .toList();
        boolean asTheyStood = result.plan().pin() == null;
        List<String> headings = new ArrayList<>(List.of("server"));
        headings.addAll(tested ? backends : List.of("build"));
        headings.addAll(asTheyStood ? List.of("time", "commit") : List.of("time"));
        List<List<Entry>> rows = new ArrayList<>();
        rows.add(headings.stream().map(text -> new Entry(text, Tone.QUIET)).toList());
        for (ServerResult server : result.servers()) {
            List<Entry> row = new ArrayList<>(List.of(new Entry(server.name(), Tone.STRONG)));
            row.addAll(tested ? backends.stream().map(b -> entry(server, b)).toList() : List.of(build(server)));
            row.add(new Entry(server.seconds() > 0 ? Text.duration(server.seconds()) : "-", Tone.QUIET));
            if (asTheyStood) {
                row.add(new Entry(Text.shortId(Objects.requireNonNullElse(server.commit(), "-")), Tone.QUIET));
            }
            rows.add(row);
        }
        return aligned(rows, screen);
    }

    static Map<Outcome, Long> counts(List<Tested> tests) {
        return tests.stream().collect(Collectors.groupingBy(Tested::outcome, Collectors.counting()));
    }

    static Entry entry(ServerResult server, String backend) {
        Cell cell = server.cells().stream()
                .filter(c -> c.backend().equals(backend))
                .findFirst()
                .orElse(null);
        if (cell == null) {
            return new Entry("-", Tone.QUIET);
        } else if (cell.presence() == Presence.ABSENT) {
            return cell.doubtful() ? new Entry("ABSENT", Tone.DOUBT) : new Entry("absent", Tone.QUIET);
        } else if (cell.presence() == Presence.BROKEN) {
            return new Entry(Text.label(Status.GPU_FAULT), Tone.DOUBT);
        } else if (cell.tests().isEmpty()) {
            return withoutTests(server, cell);
        }
        Map<Outcome, Long> counts = counts(cell.tests());
        String text = Text.counts(counts) + (cell.presence() == Presence.CPU_ONLY ? " (on the CPU)" : "");
        if (counts.keySet().stream().anyMatch(Outcome::failure)) {
            return new Entry("FAIL " + text, Tone.BAD);
        }
        boolean doubtful = cell.doubtful() || counts.containsKey(Outcome.NOT_RUN);
        return doubtful ? new Entry("?? " + text, Tone.DOUBT) : new Entry("ok " + text, Tone.GOOD);
    }

    private static Entry withoutTests(ServerResult server, Cell cell) {
        if (cell.doubtful()) {
            return new Entry("?? no tests", Tone.DOUBT);
        }
        return server.status() == Status.OK
                ? new Entry(server.pool() == null ? "none chosen" : "no share", Tone.QUIET)
                : trouble(server.status());
    }

    private static Entry build(ServerResult server) {
        if (server.status() != Status.OK) {
            return trouble(server.status());
        }
        String ran = server.steps().stream().filter(Built::ran).map(Built::step).collect(Collectors.joining(", "));
        return new Entry(ran.isEmpty() ? "ok up to date" : "ok built " + ran, Tone.GOOD);
    }

    private static Entry trouble(Status status) {
        return new Entry(Text.label(status), status == Status.BUILD_FAILED ? Tone.BAD : Tone.DOUBT);
    }

    private static List<String> aligned(List<List<Entry>> rows, Screen screen) {
        int[] widths = new int[rows.get(0).size()];
        for (List<Entry> row : rows) {
            for (int i = 0; i < widths.length - 1; i++) {
                widths[i] = Math.max(widths[i], row.get(i).text().length() + 3);
            }
        }
        List<String> lines = new ArrayList<>();
        for (List<Entry> row : rows) {
            StringBuilder line = new StringBuilder();
            for (int i = 0; i < widths.length; i++) {
                line.append(screen.paint(
                        row.get(i).tone(), Text.pad(Text.line(row.get(i).text()), widths[i])));
            }
            lines.add(line.toString());
        }
        return lines;
    }
}
