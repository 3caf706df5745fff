package gpufleet.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.model.BadUsage;
import gpufleet.model.Verdict;
import gpufleet.report.Text;
import java.io.IOException;
import java.io.PrintWriter;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.UnmatchedArgumentException;

/** The program: its commands, and how whatever goes wrong becomes a message and an exit code. */
@Command(
        subcommands = {
            GenerateConfigCommand.class,
            DoctorCommand.class,
            BuildCommand.class,
            RunCommand.class,
            ListCommand.class,
            StatusCommand.class,
            AttachCommand.class,
            CancelCommand.class,
            LogsCommand.class,
            ReportCommand.class,
            HistoryCommand.class,
            CompareCommand.class,
            TriageCommand.class,
            BisectCommand.class,
            BaselineCommand.class,
            NightlyCommand.class,
            CleanCommand.class,
            CommandLine.HelpCommand.class
        })
public final class Main extends Root {
    private Main() {}

    public static void main(String[] args) {
        // The JVM's own status for an uncaught error is 1, which would say red.
        int exit = Verdict.INCOMPLETE.exit();
        try {
            exit = commandLine(args)
                    .setOut(new PrintWriter(System.out, true, UTF_8))
                    .setErr(new PrintWriter(System.err, true, UTF_8))
                    .setExpandAtFiles(false)
                    .setCaseInsensitiveEnumValuesAllowed(true)
                    .setParameterExceptionHandler((e, words) -> badUsage(e))
                    .setExecutionExceptionHandler((e, command, parsed) -> failed(e, command.getErr()))
                    .execute(args);
        } catch (Error e) {
            failed(e, new PrintWriter(System.err, true, UTF_8));
        } finally {
            System.exit(exit);
        }
    }

    /** Working out every command's options takes a tenth of a second, so a run, for which that counts, gets only its own. */
    private static CommandLine commandLine(String[] args) {
        return args.length > 0 && args[0].matches("run|run-all-servers")
                ? new CommandLine(new Root()).addSubcommand(new RunCommand())
                : new CommandLine(new Main());
    }

    private static int badUsage(ParameterException e) {
        CommandLine command = e.getCommandLine();
        command.getErr().println("gpufleet: " + Text.safe(String.valueOf(e.getMessage())));
        UnmatchedArgumentException.printSuggestions(e, command.getErr());
        command.getErr().println("See '" + command.getCommandSpec().qualifiedName() + " --help'.");
        return BadUsage.EXIT;
    }

    private static int failed(Throwable e, PrintWriter err) {
        if (e instanceof BadUsage) {
            err.println("gpufleet: " + Text.safe(String.valueOf(e.getMessage())));
            return BadUsage.EXIT;
        }
        LoggerFactory.getLogger(Main.class).info("giving up", e);
        if (e instanceof IOException) {
            // A subclass's message is often just a path, and its name says what is wrong with it.
            err.println("gpufleet: " + Text.safe(e.getClass() == IOException.class ? "" + e.getMessage() : "" + e));
        } else {
            err.println("gpufleet: this is a bug; please report it with these lines");
            e.printStackTrace(err);
        }
        return Verdict.INCOMPLETE.exit();
    }

    static final class Version implements CommandLine.IVersionProvider {
        @Override
        public String[] getVersion() {
            return new String[] {"gpufleet " + Main.class.getPackage().getImplementationVersion()};
        }
    }
}
