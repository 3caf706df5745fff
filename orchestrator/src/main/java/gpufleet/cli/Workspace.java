package gpufleet.cli;

import gpufleet.agent.protocol.Event.Kept;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Secrets;
import gpufleet.config.LabReader;
import gpufleet.history.History;
import gpufleet.history.Judged;
import gpufleet.inquiry.Bench;
import gpufleet.model.BadUsage;
import gpufleet.model.Lab;
import gpufleet.model.News;
import gpufleet.model.Plan;
import gpufleet.model.RunResult;
import gpufleet.model.Story;
import gpufleet.model.Verdict;
import gpufleet.remote.Dialer;
import gpufleet.report.HtmlReport;
import gpufleet.report.Rerun;
import gpufleet.report.Screen;
import gpufleet.report.Summary;
import gpufleet.report.Text;
import gpufleet.run.Supplies;
import gpufleet.source.ForkRepository;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jline.utils.Signals;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** The options of every command, and what follows from them: the configuration, the records and the streams. */
final class Workspace {
    private static final String USUAL = "remoteTesting.conf";

    private final Dialer dialer = new Dialer();
    private @Nullable Lab lab;

    @Spec(Spec.Target.MIXEE)
    private @Nullable CommandSpec command;

    @Option(
            names = {"-c", "--config"},
            paramLabel = "FILE",
            description = "The configuration; runs are recorded in .gpufleet beside it. Default: ./" + USUAL)
    private @Nullable Path config;

    @Option(
            names = {"-v", "--verbose"},
            description = "Log each step, those of SSH too, to standard error.")
    void verbose(boolean on) {
        if (on) {
            Logging.toStandardError();
        }
    }

    Path file() {
        Path before = ((Root) Objects.requireNonNull(command).root().userObject()).config;
        return config != null ? config : before != null ? before : Path.of(USUAL);
    }

    synchronized Lab lab() {
        if (lab == null) {
            lab = LabReader.read(file(), warning -> err().println(Text.safe(warning)));
        }
        return lab;
    }

    /** A recorded run can be followed whatever has become of the configuration. */
    synchronized Optional<Lab> labIfSound() {
        try {
            lab = lab != null ? lab : LabReader.read(file(), warning -> {});
            return Optional.of(lab);
        } catch (BadUsage e) {
            return Optional.empty();
        }
    }

    ForkRepository fork() {
        return new ForkRepository(lab().fork(), lab().sshConfig(), store().mirror(), lab().secrets());
    }

    Supplies supplies() {
        return new Supplies(
                store(), dialer, () -> labIfSound().map(Lab::secrets).orElse(Secrets.NONE));
    }

    Dialer dialer() {
        return dialer;
    }

    RunStore store() {
        return new RunStore(file());
    }

    PrintWriter out() {
        return Objects.requireNonNull(command).commandLine().getOut();
    }

    PrintWriter err() {
        return Objects.requireNonNull(command).commandLine().getErr();
    }

    /** The launcher script says how it was called. */
    Rerun rerun() {
        String launcher = System.getProperty("gpufleet.launcher");
        List<String> program =
                launcher != null ? List.of(launcher) : List.of("java", "-jar", System.getProperty("java.class.path"));
        return new Rerun(program, file().equals(Path.of(USUAL)) ? List.of() : List.of("-c", file().toString()));
    }

    Summary summary(RunRecord run, RunResult result, Screen screen) {
        return new Summary(result, screen, rerun(), places(run));
    }

    /** A history that cannot be used costs the news, and never the verdict. */
    Story story(RunRecord run, RunResult result) {
        if (run.plan().goal() != Goal.TEST) {
            return new Story(result, News.NONE, List.of());
        }
        try (History history = History.open(store(), new Judged(run, result))) {
            return new Story(result, history.news(result), run.triage());
        } catch (IOException e) {
            err().println(Text.line("gpufleet: cannot say what changed: " + e.getMessage()));
            return new Story(result, News.NONE, List.of());
        }
    }

    ReportFiles.Content pageOf(RunRecord run, Story story) {
        return out -> HtmlReport.write(story, rerun(), places(run), out);
    }

    /** Ctrl-C stops its trials. */
    Bench bench(Plan plan, Consumer<String> say) {
        Bench bench = new Bench(plan, supplies(), line -> say.accept(Text.line(line)));
        Signals.register("INT", () -> {
            if (bench.whyStopped().isPresent()) {
                Runtime.getRuntime().halt(Verdict.CANCELLED.exit());
            }
            bench.stop("it was cancelled");
        });
        return bench;
    }

    private static Summary.Places places(RunRecord run) {
        return new Summary.Places() {
            @Override
            public Path log(String server, Log log) {
                return run.server(server, log.number()).log(log.number());
            }

            @Override
            public Path artifacts(String server, Kept kept) {
                return run.server(server, kept.number()).artifacts();
            }
        };
    }
}
