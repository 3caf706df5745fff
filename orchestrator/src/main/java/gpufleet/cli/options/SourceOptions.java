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

    @Option(
            names = "--untrusted",
            description =
                    "Treat --ref as a stranger's code: no secrets, BRANCH's recipe, a checkout of its own and no history.")
    boolean untrusted;

    public boolean isGiven() {
        return ref != null || worktree != null || untrusted;
    }

    public RunSource source(BaseCommand command, boolean noBuild) {
        return withTrust(command, new RunSource(ref, worktree, noBuild, null, false, false, false));
    }

    RunSource withTrust(BaseCommand command, RunSource source) {
        return untrusted ? source.withTrustedBranch(command.workspace().config().branch()) : source;
    }
}
