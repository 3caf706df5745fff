package gpufleet.model;

import gpufleet.agent.json.StoredNames;
import org.jspecify.annotations.Nullable;

/**
 * The one commit of a run.
 *
 * @param requested the branch, tag or commit as the user gave it
 * @param ref its full name in the fork, if it has one
 * @param worktree the repository on this machine of whose uncommitted state it was made
 */
@StoredNames("requested=asked ref commit worktree")
public record PinnedCommit(
        String requested,
        @Nullable String ref,
        String commit,
        @Nullable String worktree) {
    public PinnedCommit(String requested, @Nullable String ref, String commit) {
        this(requested, ref, commit, null);
    }
}
