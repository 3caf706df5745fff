package gpufleet.run;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Contact;
import gpufleet.model.Contact.Stage;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.ServerState;
import gpufleet.model.Wave;
import gpufleet.remote.Connection;
import gpufleet.remote.JobFolder;
import gpufleet.remote.Queues;
import gpufleet.remote.ServerProblem;
import gpufleet.remote.SlurmLauncher;
import gpufleet.report.ClusterLine;
import gpufleet.report.Text;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;

/** Follows the parts that a lead has given to Slurm, all over one connection, as far as the errand goes. */
final class WaveFollower {
    private static final Duration SHORTEST_PAUSE = Duration.ofSeconds(1);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(3);

    /** How long after a job's end its journal may still show. NFS takes up to a minute. */
    private static final Duration LATEST_FILES = Duration.ofSeconds(60);

    /** A job that Slurm cut off has no last line to wait for. */
    private static final Duration LATEST_OF_THE_KILLED = Duration.ofSeconds(4);

    private final RunRecord run;
    private final Wave wave;
    private final Assignment lead;
    private final Map<Integer, ServerRecord> parts = new LinkedHashMap<>();
    private final Map<Integer, Long> goneSince = new HashMap<>();
    private final Supervisor.Means means;
    private final Redial link;
    private final long began = System.nanoTime();
    private long heardAt = System.nanoTime();
    private long answeredAt = System.nanoTime();
    private String told = "";
    private boolean toldEnough;

    WaveFollower(RunRecord run, Wave wave, Supervisor.Means means) {
        this.run = run;
        this.wave = wave;
        this.lead = wave.lead().assignment();
        this.means = means;
        this.link = new Redial(run, lead.address(), means.supplies().dialer());
        Set<ServerState> own = Set.copyOf(wave.parts());
        run.servers().stream()
                .filter(record -> own.contains(record.state()))
                .forEach(record -> parts.put(cluster(record).part(), record));
    }

    /** @param reached whether the login node has just answered, so that a broken link is worth waiting for */
    void run(boolean reached) throws IOException {
        if (reached) {
            link.touch();
        }
        if (!wave.lead().stopped()
                || (open().isEmpty()
                        && parts.values().stream()
                                .allMatch(part -> Logs.owed(part).isEmpty()))) {
            return;
        } else if (wave.lead().contact().stage() == Stage.GIVEN_UP) {
            giveUp(open());
            return;
        }
        try {
            link.persist(this::visit, why -> tell("", why));
        } catch (IOException e) {
            Status status = e instanceof ServerProblem problem ? problem.status() : Status.UNREACHABLE;
            for (ServerRecord part : open()) {
                part.state()
                        .setContact(
                                Contact.NONE
                                        .reached(Stage.STARTED)
                                        .failed(
                                                status,
                                                e.getMessage()
                                                        + "; its jobs may still be in Slurm's queue, and 'attach' tries again"));
            }
            tell(Text.label(status) + " ", String.valueOf(e.getMessage()));
        }
    }

    private void visit(Connection connection) throws IOException {
        JobFolder folder = new JobFolder(connection, lead);
        SlurmLauncher launcher =
                new SlurmLauncher(folder, lead, means.supplies().secrets());
        for (Duration pause = SHORTEST_PAUSE; !open().isEmpty(); ) {
            long start = System.nanoTime();
            link.passOnCancel(launcher);
            if (!toldEnough && run.states().stream().anyMatch(ServerState::failedFast)) {
                folder.sayEnough();
                toldEnough = true;
            }
            look(launcher);
            link.touch();
            if (means.errand() != Errand.FINISH) {
                return;
            }
            pause = heardAt - start > 0 || run.cancelAsked()
                    ? SHORTEST_PAUSE
                    : Collections.min(List.of(pause.plus(SHORTEST_PAUSE.dividedBy(2)), LONGEST_PAUSE));
            if (!open().isEmpty()) {
                link.rest(pause);
            }
        }
        for (ServerRecord part : parts.values()) {
            Map<Integer, Path> owed = Logs.owed(part);
            if (!owed.isEmpty()) {
                new JobFolder(connection, part.state().assignment()).fetch(owed);
            }
        }
    }

    /** A part is lost only if Slurm was done with it first, and a read after that finds no end. */
    private void look(SlurmLauncher launcher) throws IOException {
        Queues.View queue = means.queues().view(lead, launcher, began, run.cancelAsked());
        long readAt = System.nanoTime();
        launcher.read(
                open().stream().collect(Collectors.toMap(part -> cluster(part).part(), ServerRecord::offset)),
                number -> {
                    ServerRecord part = Objects.requireNonNull(parts.get(number));
                    heardAt = System.nanoTime();
                    return part.appender(event -> means.progress().heard(part.state(), event));
                });
        Set<ServerState> submitted = Set.copyOf(wave.submitted());
        Map<ServerRecord, String> lost = new LinkedHashMap<>();
        for (ServerRecord part :
                open().stream().filter(part -> submitted.contains(part.state())).toList()) {
            if (queue.failure().isEmpty()) {
                answeredAt = queue.at();
                place(part, queue, readAt).ifPresent(why -> lost.put(part, why));
            }
        }
        boolean over = wave.isDoomed()
                || open().stream().allMatch(part -> lost.containsKey(part) || !submitted.contains(part.state()));
        if (over) {
            // First, so that no job is left behind if we die before the record says that all is over.
            launcher.release(!wave.endedSoundly());
        }
        for (Map.Entry<ServerRecord, String> part : lost.entrySet()) {
            lose(part.getKey(), (part.getValue() + "\n" + launcher.lastWords(cluster(part.getKey()))).strip());
        }
        if (over) {
            giveUp(open());
        } else if (!queue.failure().isEmpty()
                && Duration.ofNanos(Math.min(readAt - heardAt, readAt - answeredAt))
                                .toMillis()
                        > lead.address().link().reconnectMillis()) {
            throw new IOException("squeue gives no answer: " + queue.failure());
        } else {
            tell(
                    "",
                    queue.failure().isEmpty()
                            ? ClusterLine.phase(wave)
                            : "squeue failed, and is asked again: " + queue.failure());
        }
    }

    /** Notes where the part stands. Returns why it is lost, if it is. */
    private Optional<String> place(ServerRecord part, Queues.View queue, long readAt) {
        int number = cluster(part).part();
        Optional<Queues.Row> row = queue.of(lead, number);
        String state = row.map(Queues.Row::state).orElse("");
        String words = state.toLowerCase(Locale.ROOT).replace('_', ' ');
        if (row.isPresent() && !Cluster.hasEnded(state)) {
            goneSince.remove(number);
            String waiting = state.equals("PENDING")
                    ? ("queued (" + row.get().reason() + ")").replace(" (None)", "")
                    : state.equals("RUNNING") ? "" : words;
            part.state().setContact(Contact.NONE.reached(Stage.STARTED).failed(Status.RUNNING, waiting));
            return Optional.empty();
        }
        Duration latest = state.matches("|COMPLETED|FAILED") ? LATEST_FILES : LATEST_OF_THE_KILLED;
        long patience = run.cancelAsked()
                ? 0
                : Math.min(latest.toMillis(), lead.address().link().reconnectMillis());
        part.state().setContact(Contact.LATE);
        if (Duration.ofNanos(readAt - goneSince.computeIfAbsent(number, none -> queue.at()))
                        .toMillis()
                < patience) {
            return Optional.empty();
        }
        return Optional.of(row.map(known -> "Slurm says " + state
                        + (known.nodes().isEmpty() ? "" : " on " + known.nodes()) + ", and the job did not finish")
                .orElse("the job has vanished from Slurm's queue without finishing"));
    }

    private void lose(ServerRecord part, String why) throws IOException {
        part.record(
                run.cancelAsked()
                        ? Contact.NONE.reached(Stage.GIVEN_UP).failed(Status.CANCELLED, "")
                        : Contact.NONE.reached(Stage.STARTED).failed(Status.LOST, why));
        if (!run.cancelAsked()) {
            means.progress().contactChanged(part.state());
        }
    }

    private void giveUp(List<ServerRecord> unstarted) throws IOException {
        Set<ServerState> submitted = Set.copyOf(wave.submitted());
        for (ServerRecord part : unstarted) {
            boolean cancelled = run.cancelAsked() && submitted.contains(part.state());
            part.record(Contact.NONE
                    .reached(Stage.GIVEN_UP)
                    .failed(cancelled ? Status.CANCELLED : Status.LOST, "it was never started"));
        }
    }

    /** The live display has this from the parts' states. */
    private void tell(String label, String text) {
        if (!text.equals(told)) {
            told = text;
            means.progress().note(lead.name() + ": " + label + text);
        }
    }

    private List<ServerRecord> open() {
        return parts.values().stream().filter(part -> !part.state().stopped()).toList();
    }

    private static Cluster cluster(ServerRecord part) {
        return Objects.requireNonNull(part.state().job().cluster());
    }
}
