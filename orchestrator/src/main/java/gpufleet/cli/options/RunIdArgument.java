package gpufleet.cli.options;

import gpufleet.app.RunSession;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Parameters;

/** The argument of the commands that work on a recorded run. They need its record, not the configuration. */
public final class RunIdArgument {
    @Parameters(
            arity = "0..1",
            paramLabel = "RUN",
            description = "A run's id, or the start of one. Default: the latest.")
    private @Nullable String id;

    public RunSession open(GlobalOptions global) throws IOException {
        return global.workspace().open(id);
    }
}
