package gpufleet.cli;

import gpufleet.agent.protocol.Status;
import gpufleet.config.LabReader;
import gpufleet.history.History;
import gpufleet.inquiry.Bench;
import gpufleet.inquiry.Inquest;
import gpufleet.model.Aside;
import gpufleet.model.BadUsage;
import gpufleet.model.Contact;
import gpufleet.model.Retention;
import gpufleet.model.Story;
import gpufleet.model.Trends;
import gpufleet.model.Verdict;
import gpufleet.nightly.Notifier;
import gpufleet.plan.Request;
import gpufleet.report.Notice;
import gpufleet.report.Page;
import gpufleet.report.Progress;
import gpufleet.report.Screen;
import gpufleet.report.Text;
import gpufleet.run.Errand;
import gpufleet.run.Supervisor;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.Future;
import org.slf4j.LoggerFactory;

/** One unattended run, from its lock to its notice. However it goes wrong, somebody is told. */
final class Night {
    private static final int NIGHTS_IN_TRENDS = 366;
    private static final int MOST_FLAKY = 10;

    private final Workspace workspace;
    private final ReportFiles files;
    private final NightlyCommand.Notify when;

    Night(Workspace workspace, ReportFiles files, NightlyCommand.Notify when) {
        this.workspace = workspace;
        this.files = files;
        this.when = when;
    }

    int run(Request request, Duration budget) {
        try {
            workspace.lab();
            files.check();
            try (FileChannel lock = FileChannel.open(
                    workspace.store().file("nightly.lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
                if (isTaken(lock) || lastIsStillGoing()) {
                    throw new IOException(
                            "the last nightly run is still going; 'status' shows it, and 'cancel' stops it");
                }
                files.removeStale();
                return test(request, budget);
            }
        } catch (IOException | RuntimeException e) {
            LoggerFactory.getLogger(Night.class).info("giving up", e);
            String why = e instanceof BadUsage || e.getClass() == IOException.class
                    ? String.valueOf(e.getMessage())
                    : e.toString();
            String notice = "INCOMPLETE: the nightly run could not be made ("
                    + workspace.file().toAbsolutePath() + ")\n\n" + Text.safe(why) + "\n";
            // Yesterday's page must not pass for today's.
            if (Files.exists(workspace.file())) {
                writeIndex(why);
            }
            tell(workspace.err(), notice, Map.of("GPUFLEET_VERDICT", Verdict.INCOMPLETE.toString()));
            return e instanceof BadUsage ? BadUsage.EXIT : Verdict.INCOMPLETE.exit();
        }
    }

    /** Where the file system has no locks, the look at the last run must do. */
    private static boolean isTaken(FileChannel lock) {
        try {
            return lock.tryLock() == null;
        } catch (IOException noLocks) {
            return false;
        }
    }

    /** Its controller may have died, and left the servers at work. Looking also completes its record. */
    private boolean lastIsStillGoing() throws IOException {
        RunRecord last = workspace
                .store()
                .latest(plan -> plan.scope().unattended(), run -> true)
                .orElse(null);
        if (last == null) {
            return false;
        }
        Supervisor.drive(last, Errand.LOOK, Progress.SILENT, workspace.supplies());
        return last.states().stream()
                .anyMatch(job -> !job.ended()
                        && job.contact().stage() == Contact.Stage.STARTED
                        && job.contact().status() == Status.RUNNING
                        && job.contact().resultsLate() == null);
    }

    private int test(Request request, Duration budget) throws IOException {
        RunRecord run = workspace.store().create(new Targets().plan(workspace, request, new TestChoice()));
        Attendance attendance = new Attendance(workspace, run, Screen.NOWHERE);
        Story story = attendance.follow();
        if (story.result().verdict() == Verdict.RED && !budget.isZero()) {
            story = inquire(run, story, budget);
        }
        Path page = run.folder().resolve("report.html");
        Story told = story;
        besides("the reports", () -> {
            files.write(told, workspace.pageOf(run, told));
            ReportFiles.write(page, workspace.pageOf(run, told));
        });
        attendance.prune(Retention.USUAL);
        writeIndex("");
        Verdict verdict = story.result().verdict();
        if (verdict != Verdict.GREEN
                || when == NightlyCommand.Notify.ALWAYS
                || (when == NightlyCommand.Notify.CHANGE && story.news().hasChanges())) {
            tell(
                    workspace.out(),
                    Notice.of(story, page),
                    Map.of(
                            "GPUFLEET_VERDICT",
                            verdict.toString(),
                            "GPUFLEET_RUN",
                            run.plan().run(),
                            "GPUFLEET_REPORT",
                            page.toString()));
        }
        return attendance.exit(story.result());
    }

    private void writeIndex(String trouble) {
        besides("the index page", () -> {
            try (History history = History.open(workspace.store(), null)) {
                Trends trends = history.trends(NIGHTS_IN_TRENDS, MOST_FLAKY);
                ReportFiles.write(workspace.store().file("index.html"), out -> Page.writeIndex(trends, trouble, out));
            }
        });
    }

    private Story inquire(RunRecord run, Story story, Duration budget) throws IOException {
        Bench bench = workspace.bench(run.plan(), line -> {});
        Future<?> timer = Aside.run(() -> {
            Thread.sleep(budget.toMillis());
            bench.stop("the time budget ran out");
            return true;
        });
        besides("the triage", () -> run.addTriage(new Inquest(bench, story, workspace.fork()).run()));
        timer.cancel(true);
        return new Story(story.result(), story.news(), run.triage());
    }

    private void tell(PrintWriter out, String notice, Map<String, String> facts) {
        out.print(notice);
        out.flush();
        LabReader.notice(workspace.file())
                .ifPresent(command -> besides("NOTIFY", () -> Notifier.send(command, workspace.file(), notice, facts)));
    }

    private interface Step {
        void take() throws IOException;
    }

    /** Its failure is said, and changes neither the verdict nor the notice. */
    private void besides(String what, Step step) {
        try {
            step.take();
        } catch (IOException e) {
            workspace.err().println(Text.safe("gpufleet: " + what + " failed: " + e.getMessage()));
        }
    }
}
