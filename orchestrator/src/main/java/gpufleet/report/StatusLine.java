package gpufleet.report;

import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Contact;
import gpufleet.model.Forecast;
import gpufleet.model.Past;
import gpufleet.model.ServerState;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** One line a server: its phase, progress, counts and time left. */
public final class StatusLine {
    private static final int BAR = 12;
    private static final int PHASE_WIDTH = 18;

    private StatusLine() {}

    public static List<String> all(List<ServerState> servers, Past past, boolean colour) {
        int width = servers.stream().mapToInt(s -> s.name().length()).max().orElse(0);
        return servers.stream()
                .map(server -> Text.pad(Text.line(server.name()), width) + "  " + of(server, past, colour))
                .toList();
    }

    private static String of(ServerState server, Past past, boolean colour) {
        Forecast forecast = Forecast.of(server, past.of(server.name()));
        Map<Outcome, Integer> counts = server.counts();
        List<String> parts = new ArrayList<>(List.of(Text.pad(Text.line(phase(server)), PHASE_WIDTH)));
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

    private static String phase(ServerState server) {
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
