package gpufleet.cli.options;

import gpufleet.app.RunSource;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that say which code a server is brought to. */
public final class SourceOptions {
    @Option(names = "--ref", paramLabel = "REF", description = "A branch, tag or commit, in place of BRANCH.")
    @Nullable
    String ref;

    @Option(
            names = "--worktree",
            arity = "0..1",
            paramLabel = "DIR",
            description = "Test the working tree here, or at DIR, with its edits and untracked files.")
    @Nullable
    String worktree;

    public boolean isGiven() {
        return ref != null || worktree != null;
    }

    public RunSource source(boolean noBuild) {
        return new RunSource(ref, worktree, noBuild, null, false, false, false);
    }
}
