package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Status;
import gpufleet.history.History;
import gpufleet.model.Lab;
import gpufleet.model.Retention;
import gpufleet.model.RunResult;
import gpufleet.model.ServerState;
import gpufleet.model.Story;
import gpufleet.model.Verdict;
import gpufleet.report.ActionsLog;
import gpufleet.report.PlanText;
import gpufleet.report.Progress;
import gpufleet.report.Screen;
import gpufleet.report.Text;
import gpufleet.run.Cleaner;
import gpufleet.run.Errand;
import gpufleet.run.Supervisor;
import gpufleet.store.RunRecord;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.jline.utils.Signals;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/** A controller's time with a recorded run. Starting a run and attaching to one are the same from here on. */
final class Attendance {
    private final Workspace workspace;
    private final RunRecord run;
    private final Screen screen;
    private final AtomicBoolean interrupted = new AtomicBoolean();

    Attendance(Workspace workspace, RunRecord run, Screen screen) {
        this.workspace = workspace;
        this.run = run;
        this.screen = screen;
        Logging.toFile(run.folder().resolve("controller.log"));
    }

    /** Follows the run to its end, reports it, and returns the exit code. */
    int finish(ReportFiles files) throws IOException {
        ActionsLog actions = ActionsLog.open(screen.out());
        Story story;
        try (actions) {
            story = follow();
            actions.endFold();
            workspace.summary(run, story.result(), screen).print(story);
        }
        actions.annotate(story.result());
        files.write(story, workspace.pageOf(run, story));
        prune(null);
        leaveProof();
        return exit(story.result());
    }

    Story follow() throws IOException {
        if (run.plan().goal() == Goal.TEST) {
            History.warmUp();
        }
        try (Closeable unused = run.attend()) {
            drive(Errand.FINISH);
            return workspace.story(run, run.result());
        }
    }

    /** Tells the launcher that the archive of classes which this JVM is about to write will be a whole run's. */
    private static void leaveProof() {
        String proof = System.getProperty("gpufleet.proof");
        try {
            if (proof != null) {
                Files.writeString(Path.of(proof), "\n");
            }
        } catch (IOException e) {
            LoggerFactory.getLogger(Attendance.class).debug("the next run starts without an archive", e);
        }
    }

    /** Starts the jobs and leaves. */
    int detach() throws IOException {
        drive(Errand.START);
        if (interrupted.get()) {
            return finish(new ReportFiles());
        }
        List<ServerState> troubled = run.states().stream()
                .filter(server -> server.contact().status() != Status.RUNNING)
                .toList();
        String attach = workspace.rerun().command("attach", List.of(run.plan().run()));
        screen.out()
                .println("Started on " + (run.plan().servers().size() - troubled.size()) + " of "
                        + run.plan().servers().size() + " servers. For the result: " + attach);
        return troubled.isEmpty() ? 0 : Verdict.INCOMPLETE.exit();
    }

    void drive(Errand errand) throws IOException {
        screen.out().println(PlanText.headline(run.plan()));
        try (Progress progress = screen.progress(run.states(), workspace.store().past())) {
            // Any other signal just ends the controller, and the servers go on.
            Signals.register("INT", () -> interrupt(progress));
            Supervisor.drive(run, errand, progress, workspace.supplies());
        } catch (IOException e) {
            throw new IOException(
                    "cannot keep the run's record in " + run.folder() + " (" + e.getMessage()
                            + "). The servers go on and keep every result; once there is room: "
                            + workspace
                                    .rerun()
                                    .command("attach", List.of(run.plan().run())),
                    e);
        }
        try {
            workspace.store().learn(run.states());
        } catch (IOException e) {
            LoggerFactory.getLogger(Attendance.class).info("the next run is planned without this one's times", e);
        }
    }

    /** Applies KEEP, or else the given rule, on the servers that have just answered. Clean-up never changes a verdict. */
    void prune(@Nullable Retention otherwise) {
        Lab lab = workspace.labIfSound().orElse(null);
        Retention keep = lab == null || lab.keep() == null ? otherwise : lab.keep();
        if (lab == null || keep == null || interrupted.get()) {
            return;
        }
        Set<String> answered = run.states().stream()
                .filter(ServerState::ended)
                .map(ServerState::name)
                .collect(Collectors.toSet());
        try {
            new Cleaner(workspace.store(), false)
                    .prune(
                            keep,
                            lab.servers().stream()
                                    .filter(server -> answered.contains(server.name()))
                                    .toList());
        } catch (IOException e) {
            workspace.err().println(Text.line("gpufleet: old runs were not removed: " + e));
        }
    }

    int exit(RunResult result) {
        return (interrupted.get() ? Verdict.CANCELLED : result.verdict()).exit();
    }

    private void interrupt(Progress progress) {
        if (interrupted.getAndSet(true)) {
            Runtime.getRuntime().halt(Verdict.CANCELLED.exit());
        }
        try {
            run.askToCancel();
            progress.say("Stopping the servers. Ctrl-C again leaves without waiting for them.");
        } catch (IOException e) {
            progress.say("Cannot cancel the run: " + e);
        }
    }
}
