package gpufleet.report;

import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Contact;
import gpufleet.model.Forecast;
import gpufleet.model.Past;
import gpufleet.model.ServerState;
import gpufleet.model.Wave;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** One line a server: its phase, progress, counts and time left. */
public final class StatusLine {
    private static final int BAR = 12;
    private static final int PHASE_WIDTH = 18;

    private StatusLine() {}

    public static List<String> all(List<ServerState> jobs, Past past, boolean colour) {
        int width = jobs.stream().mapToInt(s -> s.name().length()).max().orElse(0);
        return byLine(jobs).stream()
                .map(line -> Text.pad(Text.line(line.get(0).name()), width) + "  " + of(line, past, colour))
                .toList();
    }

    /** All of a cluster's jobs share a line. */
    static List<List<ServerState>> byLine(List<ServerState> jobs) {
        return List.copyOf(jobs.stream()
                .collect(Collectors.groupingBy(
                        job -> job.job().cluster() == null ? job.assignment().folder() : job.name() + " ",
                        LinkedHashMap::new,
                        Collectors.toList()))
                .values());
    }

    private static String of(List<ServerState> jobs, Past past, boolean colour) {
        ServerState server = jobs.get(0);
        List<Wave> waves = Wave.among(jobs).getOrDefault(server.name(), List.of());
        Forecast forecast = waves.isEmpty() ? Forecast.of(server, past.of(server.name())) : Forecast.ofShards(jobs);
        Map<Outcome, Integer> counts = new EnumMap<>(Outcome.class);
        jobs.forEach(job -> job.counts().forEach((outcome, count) -> counts.merge(outcome, count, Integer::sum)));
        String phase = waves.isEmpty() ? phase(server) : ClusterLine.phase(waves.get(waves.size() - 1));
        List<String> parts = new ArrayList<>(List.of(Text.pad(Text.line(phase), PHASE_WIDTH)));
        if (forecast.total() > 0) {
            int filled = (int) ((long) BAR * forecast.done() / forecast.total());
            parts.add("[" + "#".repeat(filled) + ".".repeat(BAR - filled) + "] " + forecast.done() + "/"
                    + forecast.total());
        }
        if (!counts.isEmpty()) {
            Tone tone = counts.keySet().stream().anyMatch(Outcome::failure) ? Tone.BAD : Tone.GOOD;
            parts.add(tone.paint(Text.counts(counts), colour));
        }
        if (!server.ended() && server.contact().status() == Status.RUNNING && forecast.secondsLeft() != null) {
            parts.add(Tone.QUIET.paint("~" + Text.duration(Math.ceil(forecast.secondsLeft())) + " left", colour));
        }
        return String.join("  ", parts).stripTrailing();
    }

    static String phase(ServerState server) {
        Contact contact = server.contact();
        if (server.ended()) {
            return server.cancelled()
                    ? "cancelled"
                    : server.faults().isEmpty()
                            ? "done"
                            : Text.spaced(server.faults().get(0).status());
        } else if (contact.status() != Status.RUNNING) {
            return Text.spaced(contact.status());
        } else if (!contact.message().isEmpty()) {
            return contact.message();
        }
        String before = contact.stage() == Contact.Stage.NEW ? "connecting" : "starting";
        return server.phase().map(PlainProgress::activity).orElse(before);
    }
}
