package gpufleet.cli;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.ScopeType;

/** The program's own description and options, without its commands. */
@Command(
        name = "gpufleet",
        description = "Tests one commit on a fleet of GPU servers.",
        mixinStandardHelpOptions = true,
        scope = ScopeType.INHERIT,
        versionProvider = Main.Version.class,
        usageHelpWidth = 100,
        exitCodeListHeading = "%nExit codes:%n",
        exitCodeList = {
            "0:green: everything asked for ran, and nothing failed",
            "1:red: the build failed, or a test failed, crashed or timed out",
            "2:bad usage or configuration; nothing was started",
            "3:incomplete: there is no trustworthy answer",
            "130:cancelled"
        })
class Root {
    /** So that an alias can hold it. */
    @Option(
            names = {"-c", "--config"},
            paramLabel = "FILE",
            description = "The same as after the command.")
    @Nullable
    Path config;
}
