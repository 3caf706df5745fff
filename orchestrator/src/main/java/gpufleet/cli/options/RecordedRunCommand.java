package gpufleet.cli.options;

import gpufleet.app.RunSession;
import gpufleet.util.UsageException;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Parameters;

/** A command that works on a recorded run. It needs that record, and not the configuration. */
public abstract class RecordedRunCommand extends BaseCommand {
    @Parameters(
            arity = "0..1",
            paramLabel = "RUN",
            description = "A run's id, or the start of one. Default: the latest.")
    protected @Nullable String id;

    protected RunSession openRun() throws IOException {
        return workspace().open(id);
    }

    /** In a shared store, the latest run may be someone else's. */
    protected void checkIsOwn(RunSession run) {
        if (id == null && !store().isOwn(run.record().plan())) {
            throw new UsageException("you have made no run with this configuration; for someone else's latest, name "
                    + run.record().plan().run());
        }
    }

    /** An earlier run's verdict must not pass for that of one which never started. */
    protected void checkIsRunAskedFor(RunSession run) throws IOException {
        checkIsOwn(run);
        if (id == null && store().isStarting()) {
            throw new IOException(
                    "the run that was last asked for has not started, so it has no result; for the one before it, name "
                            + run.record().plan().run());
        }
    }
}
