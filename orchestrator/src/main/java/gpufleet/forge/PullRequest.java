package gpufleet.forge;

import gpufleet.agent.json.StoredNames;
import org.jspecify.annotations.Nullable;

/**
 * The fields of the forge's answer that gpufleet uses.
 *
 * @param user null if the author's account is gone
 * @param mergeBase only Gitea gives it
 */
@StoredNames("number state user head base updatedAt=updated_at mergeBase=merge_base")
public record PullRequest(
        int number,
        String state,
        @Nullable User user,
        End head,
        End base,
        String updatedAt,
        @Nullable String mergeBase) {
    public record User(String login) {}

    /** @param repo null if it has been deleted */
    public record End(String ref, String sha, @Nullable Repo repo) {}

    @StoredNames("fullName=full_name")
    public record Repo(String fullName) {}

    /** The base's commit from which it parted, as far as the forge says. */
    public String baseCommit() {
        return mergeBase == null || mergeBase.isEmpty() ? base.sha() : mergeBase;
    }
}
