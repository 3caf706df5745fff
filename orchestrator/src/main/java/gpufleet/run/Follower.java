package gpufleet.run;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Contact.Stage;
import gpufleet.model.ServerState;
import gpufleet.remote.Connection;
import gpufleet.remote.DetachedLauncher;
import gpufleet.remote.JobFolder;
import gpufleet.remote.Launcher;
import gpufleet.remote.Script;
import gpufleet.remote.ServerProblem;
import gpufleet.remote.SlurmLauncher;
import gpufleet.report.Progress;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes one server's job from wherever its record stands to as far as the errand goes. */
final class Follower {
    private static final Logger LOG = LoggerFactory.getLogger(Follower.class);
    private static final Duration TICK = Duration.ofMillis(20);
    private static final Duration PROBE_WHEN_SILENT_FOR = Duration.ofSeconds(5);
    private final RunRecord run;
    private final ServerRecord record;
    private final ServerState state;
    private final Errand errand;
    private final Progress progress;
    private final Supplies supplies;
    private final Redial link;
    private boolean toldEnough;

    Follower(RunRecord run, ServerRecord record, Errand errand, Progress progress, Supplies supplies) {
        this.supplies = supplies;
        this.link = new Redial(run, record.state().assignment().address(), supplies.dialer());
        this.run = run;
        this.record = record;
        this.state = record.state();
        this.errand = errand;
        this.progress = progress;
    }

    /** Returns whether it had the job in hand. */
    boolean run() throws IOException {
        if (stage() == Stage.NEW && run.cancelAsked()) {
            giveUp(Status.CANCELLED, "");
        }
        boolean unstarted = stage() == Stage.GIVEN_UP || (stage() == Stage.NEW && errand == Errand.LOOK);
        boolean whole = state.ended() && Logs.owed(record).isEmpty();
        if (!unstarted && !whole) {
            state.setContact(state.contact().reached(stage()));
            try {
                link.persist(this::visit, this::waiting);
            } catch (IOException e) {
                LOG.info("{}: {}", state.name(), e.getMessage(), e);
                fail(
                        e instanceof ServerProblem problem ? problem.status() : Status.START_FAILED,
                        String.valueOf(e.getMessage()));
            }
        }
        return link.reached();
    }

    private void visit(Connection connection) throws IOException {
        JobFolder folder = new JobFolder(connection, state.assignment());
        if (!state.ended()) {
            pursue(
                    folder,
                    state.job().cluster() == null
                            ? new DetachedLauncher(folder, state.assignment())
                            : new SlurmLauncher(folder, state.assignment(), supplies.secrets()));
        }
        Map<Integer, Path> owed = Logs.owed(record);
        if (!owed.isEmpty()) {
            folder.fetch(owed);
        }
    }

    private void waiting(String why) {
        state.setContact(state.contact().failed(Status.RUNNING, why));
        progress.contactChanged(state);
    }

    private void pursue(JobFolder folder, Launcher launcher) throws IOException {
        if (stage() != Stage.STARTED && errand != Errand.LOOK && !run.cancelAsked()) {
            record.record(state.contact().reached(Stage.ASKED));
            link.touch();
            launcher.start(supplies.cargo(run.plan(), state.assignment(), progress));
            record.record(state.contact().reached(Stage.STARTED));
        }
        if (errand == Errand.FINISH) {
            follow(folder, launcher);
        } else if (errand == Errand.LOOK) {
            settle(folder, launcher.probe());
        }
    }

    private void follow(JobFolder folder, Launcher launcher) throws IOException {
        Launcher.Liveness liveness = new Launcher.Liveness(true, "");

        try (OutputStream journal = record.appender(this::heard);
                Script stream = folder.follow(record.offset(), journal)) {
            state.setContact(state.contact().reached(stage()));
            // A job that this controller did not just start may be long gone.
            long probeAt = System.nanoTime() + (link.reached() ? PROBE_WHEN_SILENT_FOR.toNanos() : 0);
            long offset = record.offset();
            if (!link.reached()) {
                link.touch();
            }
            while (!state.ended() && liveness.alive()) {
                passOnStops(folder, launcher);
                if (System.nanoTime() - probeAt >= 0) {
                    liveness = offset == record.offset() ? launcher.probe() : liveness;
                    offset = record.offset();
                    probeAt = System.nanoTime() + PROBE_WHEN_SILENT_FOR.toNanos();
                    link.touch();
                } else if (stream.endsWithin(TICK)) {
                    throw new ServerProblem(Status.UNREACHABLE, "the journal's stream ended");
                }
            }
        }
        if (!state.ended()) {
            settle(folder, liveness);
        }
    }

    private void passOnStops(JobFolder folder, Launcher launcher) throws IOException {
        link.passOnCancel(launcher);
        boolean failsFast = state.job().mode().failFast();
        if (failsFast && !toldEnough && run.states().stream().anyMatch(ServerState::failedFast)) {
            folder.sayEnough();
            toldEnough = true;
        }
    }

    /** A job is lost only if it was gone first, and a read after that finds no end. */
    private void settle(JobFolder folder, Launcher.Liveness liveness) throws IOException {
        try (OutputStream journal = record.appender(this::heard)) {
            folder.read(record.offset(), journal);
        }
        if (state.ended() || liveness.alive()) {
            return;
        }
        if (stage() == Stage.STARTED) {
            fail(Status.LOST, liveness.why());
        } else if (run.cancelAsked()) {
            giveUp(Status.CANCELLED, "");
        }
    }

    private void fail(Status status, String why) throws IOException {
        if (state.ended()) {
            return;
        }
        boolean mayRun = stage() == Stage.STARTED || (stage() == Stage.ASKED && status == Status.UNREACHABLE);
        if (mayRun || errand == Errand.LOOK) {
            String hint = status == Status.LOST ? "" : "; its job may still be running, and 'attach' tries again";
            record.record(state.contact().reached(stage()).failed(status, why + hint));
            progress.contactChanged(state);
        } else {
            giveUp(status, why);
        }
    }

    private void giveUp(Status status, String why) throws IOException {
        record.record(state.contact().reached(Stage.GIVEN_UP).failed(status, why));
        progress.contactChanged(state);
    }

    /** A journal proves that the job started, whatever else the record has lost. */
    private Stage stage() {
        return state.begun() ? Stage.STARTED : state.contact().stage();
    }

    private void heard(Event event) {
        progress.heard(state, event);
    }
}
