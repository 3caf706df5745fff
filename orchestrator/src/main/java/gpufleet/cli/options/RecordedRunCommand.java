package gpufleet.cli.options;

import gpufleet.app.RunSession;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Parameters;

/** A command that works on a recorded run. It needs that record, and not the configuration. */
public abstract class RecordedRunCommand extends BaseCommand {
    @Parameters(
            arity = "0..1",
            paramLabel = "RUN",
            description = "A run's id, or the start of one. Default: the latest.")
    private @Nullable String id;

    protected RunSession openRun() throws IOException {
        return workspace().open(id);
    }
}
