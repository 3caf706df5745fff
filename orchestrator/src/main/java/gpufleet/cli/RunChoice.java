package gpufleet.cli;

import gpufleet.store.RunRecord;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Parameters;

/** The argument of the commands that work on a recorded run. They need its record, not the configuration. */
final class RunChoice {
    @Parameters(
            arity = "0..1",
            paramLabel = "RUN",
            description = "A run's id, or the start of one. Default: the latest.")
    private @Nullable String id;

    RunRecord open(Workspace workspace) throws IOException {
        return workspace.store().open(id);
    }
}
