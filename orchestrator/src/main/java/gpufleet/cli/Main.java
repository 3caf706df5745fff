package gpufleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.util.Errors;
import gpufleet.app.Workspace;
import gpufleet.cli.interactive.DebugCommand;
import gpufleet.cli.interactive.ExecCommand;
import gpufleet.cli.interactive.GpusCommand;
import gpufleet.cli.interactive.PsCommand;
import gpufleet.cli.interactive.ShellCommand;
import gpufleet.cli.interactive.WatchCommand;
import gpufleet.cli.options.GroupedHelp;
import gpufleet.cli.options.RootCommand;
import gpufleet.cli.options.UsageErrors;
import gpufleet.launch.Transport;
import gpufleet.machine.control.Machines;
import gpufleet.util.JvmTuning;
import gpufleet.util.Text;
import gpufleet.util.UsageException;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jline.utils.Signals;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;

/** The program: its commands, and how whatever goes wrong becomes a message and an exit code. */
@Command(
        subcommands = {
            GenerateConfigCommand.class,
            DoctorCommand.class,
            BuildCommand.class,
            RunCommand.class,
            ListCommand.class,
            WatchCommand.class,
            GpusCommand.class,
            ExecCommand.class,
            ShellCommand.class,
            DebugCommand.class,
            BenchCommand.class,
            StatusCommand.class,
            AttachCommand.class,
            PsCommand.class,
            CancelCommand.class,
            LogsCommand.class,
            ReportCommand.class,
            HistoryCommand.class,
            CompareCommand.class,
            TriageCommand.class,
            BisectCommand.class,
            SanitizeCommand.class,
            AuditCommand.class,
            BaselineCommand.class,
            NightlyCommand.class,
            ServeCommand.class,
            CleanCommand.class,
            CommandLine.HelpCommand.class
        })
public final class Main extends RootCommand {
    private Main() {}

    public static void main(String[] args) {
        // The JVM's own status for an uncaught error is 1, which would say red.
        int exit = Verdict.INCOMPLETE.exitCode();
        PrintWriter err = new PrintWriter(System.err, true, UTF_8);
        // Or SLF4J remarks on two threads that begin to log at once, and cron mails that.
        System.setProperty("slf4j.internal.verbosity", "ERROR");
        try {
            if (isRun(args)) {
                JvmTuning.apply();
            }
            CommandLine command = commandLine(args, Transport.DEFAULT);
            // Any other signal just ends the controller, and the servers go on.
            Signals.register("INT", () -> interrupt(command.getCommand()));
            exit = command.setOut(new PrintWriter(System.out, true, UTF_8))
                    .setErr(err)
                    .execute(args);
        } catch (Error e) {
            failed(e, err, null);
        } finally {
            System.exit(exit);
        }
    }

    /** Working out every command's options takes a tenth of a second, so a run, for which that counts, gets only its own. */
    public static CommandLine commandLine(String[] args, Transport transport) {
        CommandLine line = isRun(args)
                ? new CommandLine(new RootCommand()).addSubcommand(new RunCommand())
                : new CommandLine(new Main());
        line.<RootCommand>getCommand().transport = transport;
        return line.setExpandAtFiles(false)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExecutionStrategy(parsed -> execute(parsed, line.getCommand()))
                .setHelpFactory(GroupedHelp::new)
                .setParameterExceptionHandler(UsageErrors::print)
                .setExecutionExceptionHandler((e, command, parsed) -> failed(e, command.getErr(), line.getCommand()));
    }

    private static boolean isRun(String[] args) {
        return args.length > 0 && (args[0].equals("run") || args[0].equals("run-all-servers"));
    }

    private static int execute(CommandLine.ParseResult parsed, RootCommand root) {
        Integer help = CommandLine.executeHelpRequest(parsed);
        if (help != null) {
            return help;
        }
        Machines machines = new Machines(parsed.commandSpec().commandLine().getErr()::println);
        root.machines = machines;
        machines.stopUnused();
        int exit;
        boolean stopped;
        try {
            exit = new CommandLine.RunLast().execute(parsed);
        } finally {
            stopped = machines.close();
            Workspace workspace = root.workspace;
            if (workspace != null) {
                workspace.releaseRuns();
            }
        }
        // Under cron and in CI, only the exit code is noticed.
        return exit == 0 && !stopped ? Verdict.INCOMPLETE.exitCode() : exit;
    }

    /** The first Ctrl-C stops the servers. With nothing to stop, or the second time, it ends the program. */
    private static void interrupt(RootCommand root) {
        Workspace workspace = root.workspace;
        if (workspace == null || !workspace.cancellation().cancel()) {
            root.machines.stopIdle();
            System.exit(Verdict.CANCELLED.exitCode());
        }
    }

    private static List<Path> foldersOf(RootCommand root) {
        Workspace workspace = root.workspace;
        return Stream.concat(
                        Stream.ofNullable(workspace).map(open -> open.store().root()),
                        Stream.of(Path.of("").toAbsolutePath(), Path.of(System.getProperty("java.io.tmpdir"))))
                .toList();
    }

    private static int failed(Throwable e, PrintWriter err, @Nullable RootCommand root) {
        if (e instanceof UsageException) {
            err.println("gpufleet: " + Text.sanitize(String.valueOf(e.getMessage())));
            return UsageException.EXIT;
        }
        LoggerFactory.getLogger(Main.class).info("giving up", e);
        Optional<String> fullDisk = Errors.ofFullDisk(e, () -> root == null ? List.of() : foldersOf(root));
        if (Errors.causes(e).anyMatch(OutOfMemoryError.class::isInstance)) {
            err.println(
                    "gpufleet: it ran out of its " + (Runtime.getRuntime().maxMemory() >> 20)
                            + " MiB of memory; give it more, as with JAVA_TOOL_OPTIONS=-Xmx4g. The servers go on, and 'attach' gets their results");
        } else if (fullDisk.isPresent()) {
            err.println("gpufleet: " + Text.sanitize(fullDisk.get()) + " (" + Text.sanitize(Errors.describe(e))
                    + "); free some space, as 'gpufleet clean' does");
        } else if (e instanceof IOException || e instanceof UncheckedIOException) {
            err.println("gpufleet: " + Text.sanitize(Errors.describe(e)));
        } else {
            err.println("gpufleet: this is a bug; please report it with these lines");
            e.printStackTrace(err);
        }
        return Verdict.INCOMPLETE.exitCode();
    }
}
