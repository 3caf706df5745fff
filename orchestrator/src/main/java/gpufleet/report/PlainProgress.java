package gpufleet.report;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Contact;
import gpufleet.model.ServerState;
import java.io.PrintWriter;
import java.util.Optional;

/** A plain line for each thing that happens, for a pipe or cron. Tests that pass get none. */
final class PlainProgress implements Progress {
    private final PrintWriter out;

    PlainProgress(PrintWriter out) {
        this.out = out;
    }

    @Override
    public void heard(ServerState server, Event event) {
        // A thousand shards would each say the same.
        Cluster cluster = server.job().cluster();
        boolean brief = cluster != null
                && (cluster.part() > Cluster.BUILD
                        || event instanceof Event.Ended
                        || (cluster.part() == Cluster.BUILD && event instanceof Event.CheckedOut));
        trouble(event)
                .or(() -> brief ? Optional.empty() : routine(server, event))
                .ifPresent(text -> say(server.title() + ": " + text));
    }

    @Override
    public void contactChanged(ServerState server) {
        Contact contact = server.contact();
        String status = contact.status() == Status.RUNNING ? "" : Text.label(contact.status()) + " ";
        say(server.title() + ": " + status + contact.message());
    }

    @Override
    public void note(String text) {
        say(text);
    }

    @Override
    public void say(String text) {
        out.println(Text.line(text).strip());
    }

    /** What is worth a line on a terminal too. */
    static Optional<String> trouble(Event event) {
        if (event instanceof Event.Tested test && test.outcome().failure()) {
            return Optional.of(
                    Text.label(test.outcome()) + " " + test.backend() + "/" + test.suite() + " " + test.name());
        } else if (event instanceof Event.Fault fault) {
            return Optional.of(Text.label(fault.status()) + " "
                    + fault.message().lines().findFirst().orElse(""));
        }
        return Optional.empty();
    }

    static String activity(Event.Entered entered) {
        return switch (entered.phase()) {
            case WAIT -> "waiting for run " + entered.detail() + ", which has the checkout";
            case SYNC -> "syncing";
            case PROBE -> "probing " + entered.detail();
            case BUILD -> "building " + entered.detail();
            case LIST -> "listing";
            case TEST -> "testing " + entered.detail();
            case GPU_WAIT -> "waiting for a card: " + entered.detail();
        };
    }

    private static Optional<String> routine(ServerState server, Event event) {
        if (event instanceof Event.Entered entered) {
            return switch (entered.phase()) {
                case PROBE, LIST -> Optional.empty();
                default -> Optional.of(activity(entered));
            };
        } else if (event instanceof Event.CheckedOut checkedOut) {
            return Optional.of("at " + Text.shortId(checkedOut.commit()));
        } else if (event instanceof Event.Probed probed) {
            return Optional.of(probed.needs() + " " + Text.spaced(probed.presence()) + ": " + probed.detail());
        } else if (event instanceof Event.Submitted ids) {
            return Optional.of("submitted" + (ids.build() == null ? "" : " build job " + ids.build())
                            + (ids.array() == null ? "" : " array " + ids.array()))
                    .filter(text -> text.contains(" "));
        } else if (event instanceof Event.Built built) {
            return Optional.of(
                    built.ran()
                            ? "built " + built.step() + " in " + Text.duration(built.seconds())
                            : built.step() + " is up to date");
        } else if (event instanceof Event.Ended ended) {
            String counts = server.counts().isEmpty() ? "" : ": " + Text.counts(server.counts());
            return Optional.of(
                    (ended.cancelled() ? "cancelled after " : "done in ") + Text.duration(server.seconds()) + counts);
        }
        return Optional.empty();
    }
}
