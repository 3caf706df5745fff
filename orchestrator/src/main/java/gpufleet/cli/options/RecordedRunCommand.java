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

    /** An earlier run's verdict must not pass for that of one which never started. */
    protected void checkIsRunAskedFor(RunSession run) throws IOException {
        if (id == null && store().isStarting()) {
            throw new IOException(
                    "the run that was last asked for has not started, so it has no result; for the one before it, name "
                            + run.record().plan().run());
        }
    }
}
