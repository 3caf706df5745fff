package gpufleet.forge;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import gpufleet.agent.json.Json;
import gpufleet.agent.json.RecordCodec;
import gpufleet.model.ForgeSettings;
import gpufleet.util.RecordValidator;
import java.io.IOException;
import java.net.URLEncoder;
import java.time.OffsetDateTime;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.commons.lang3.StringUtils;
import org.eclipse.jgit.lib.ObjectId;
import org.jspecify.annotations.Nullable;

/** One repository on GitHub or Gitea. One thread may use it. */
public final class Forge {
    private static final String STATUS_NAME = "gpufleet";
    private static final String COMMENT_MARK = "<!-- gpufleet -->\n";
    private static final int MAX_DESCRIPTION = 140;
    private static final int PAGE_SIZE = 100;

    private final ForgeSettings settings;
    private final ForgeHttp http;

    private record Branch(BranchCommit commit) {}

    /** GitHub gives the first, and Gitea the second. */
    private record BranchCommit(
            @Nullable String sha, @Nullable String id) {}

    private record Permission(String permission) {}

    public Forge(ForgeSettings settings, String token) {
        this.settings = settings;
        this.http = new ForgeHttp(settings, token);
    }

    public String branchHead(String branch) throws ForgeException {
        BranchCommit commit = get("branches/" + encode(branch).replace("%2F", "/"), Branch.class)
                .commit();
        return commitId(commit.sha() != null ? commit.sha() : commit.id());
    }

    /** One that is open can be missing, if another was closed between two pages. */
    public List<PullRequest> openPulls() throws ForgeException {
        List<PullRequest> pulls = list("pulls?state=open&", PullRequest.class);
        return pulls.stream()
                .filter(pull -> ObjectId.isId(pull.head().sha()))
                .sorted(Comparator.comparingInt(PullRequest::number))
                .toList();
    }

    public boolean isOpen(int pull) throws ForgeException {
        return unlessGone(() -> get("pulls/" + pull, PullRequest.class).state().equals("open"));
    }

    /** Times are given in whole seconds, so a change that has just been seen may be followed by another with the same time. */
    public boolean hasSettled(PullRequest pull) {
        return OffsetDateTime.parse(pull.updatedAt()).toInstant().plusSeconds(5).isBefore(http.forgeTime());
    }

    /** On Gitea anyone can open one whose head names the repository, by pushing to refs/for. So the branch itself is asked for. */
    public boolean isFromOwnBranch(PullRequest pull) throws ForgeException {
        PullRequest.Repo repo = pull.head().repo();
        return repo != null
                && repo.fullName().equalsIgnoreCase(settings.repository())
                && unlessGone(
                        () -> branchHead(pull.head().ref()).equals(pull.head().sha()));
    }

    public boolean mayWrite(PullRequest.@Nullable User user) throws ForgeException {
        return user != null
                && unlessGone(() -> Set.of("owner", "admin", "write")
                        .contains(get("collaborators/" + encode(user.login()) + "/permission", Permission.class)
                                .permission()));
    }

    /** The oldest first. */
    public List<Comment> comments(int pull) throws ForgeException {
        return list("issues/" + pull + "/comments?", Comment.class);
    }

    public void setStatus(String commit, CommitStatus status) throws ForgeException {
        Map<String, String> fields = new TreeMap<>(Map.of(
                "context",
                STATUS_NAME,
                "state",
                status.state(),
                "description",
                StringUtils.abbreviate(status.description(), MAX_DESCRIPTION)));
        if (!status.url().isEmpty()) {
            fields.put("target_url", status.url());
        }
        http.write("POST", "statuses/" + commit, fields);
    }

    /**
     * Edits our comment, which a mark tells from the others. Anyone can type the mark, so its author must be able to write.
     *
     * @param mayCreate whether to make one if there is none
     */
    public void setComment(int pull, String text, boolean mayCreate) throws ForgeException {
        Map<String, String> fields = Map.of("body", COMMENT_MARK + text);
        for (Comment comment : comments(pull)) {
            if (comment.text().startsWith(COMMENT_MARK.strip()) && mayWrite(comment.user())) {
                http.write("PATCH", "issues/comments/" + comment.id(), fields);
                return;
            }
        }
        if (mayCreate) {
            http.write("POST", "issues/" + pull + "/comments", fields);
        }
    }

    private interface Question {
        boolean ask() throws ForgeException;
    }

    private static boolean unlessGone(Question question) throws ForgeException {
        try {
            return question.ask();
        } catch (ForgeException e) {
            if (e.isGone()) {
                return false;
            }
            throw e;
        }
    }

    private <T> T get(String path, Class<T> type) throws ForgeException {
        byte[] body = http.get(path).body().getBytes(UTF_8);
        try {
            return checked(Json.parse(body, type));
        } catch (IOException e) {
            throw unreadable(path);
        }
    }

    /** A full page may be the last that a cached answer knows of, so the next is asked for too. */
    private <T> List<T> list(String path, Class<T> type) throws ForgeException {
        Set<T> items = new LinkedHashSet<>();
        for (int page = 1; ; page++) {
            ForgeHttp.Answer answer =
                    http.get(path + (settings.github() ? "per_page=" : "limit=") + PAGE_SIZE + "&page=" + page);
            int before = items.size();
            try (JsonParser json = Json.FACTORY.createParser(answer.body())) {
                if (json.nextToken() != JsonToken.START_ARRAY) {
                    throw new IOException("no list");
                }
                while (json.nextToken() != JsonToken.END_ARRAY) {
                    items.add(checked(type.cast(RecordCodec.read(json, type))));
                }
            } catch (IOException e) {
                throw unreadable(path);
            }
            int added = items.size() - before;
            if (added == 0 || (!answer.hasNextPage() && added < PAGE_SIZE)) {
                return List.copyOf(items);
            }
        }
    }

    private static <T> T checked(T value) throws IOException {
        if (!RecordValidator.isComplete(value)) {
            throw new IOException("it lacks a field");
        }
        return value;
    }

    private String commitId(@Nullable String id) throws ForgeException {
        if (id == null || !ObjectId.isId(id)) {
            throw unreadable("the branch's commit");
        }
        return id;
    }

    private ForgeException unreadable(String what) {
        return new ForgeException(
                "the answer of " + settings.api() + " for " + what + " is not that of a forge's API; check FORGE_API",
                0,
                null);
    }

    private static String encode(String text) {
        return URLEncoder.encode(text, UTF_8).replace("+", "%20");
    }
}
