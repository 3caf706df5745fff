package gpufleet.forge;

import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** @param user null if the author's account is gone */
public record Comment(long id, @Nullable String body, PullRequest.@Nullable User user) {
    public String text() {
        return Objects.requireNonNullElse(body, "");
    }
}
