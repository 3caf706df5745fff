package gpufleet.model;

import gpufleet.agent.protocol.StoredNames;
import org.jspecify.annotations.Nullable;

/**
 * The one commit of a run.
 *
 * @param asked the branch, tag or commit as the user gave it
 * @param ref its full name in the fork, if it has one
 * @param worktree the repository on this machine of whose uncommitted state it was made
 */
@StoredNames("asked ref commit worktree")
public record Pin(
        String asked,
        @Nullable String ref,
        String commit,
        @Nullable String worktree) {
    public Pin(String asked, @Nullable String ref, String commit) {
        this(asked, ref, commit, null);
    }
}
