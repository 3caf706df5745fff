package gpufleet.service;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import gpufleet.agent.util.Tasks;
import gpufleet.app.Workspace;
import gpufleet.report.RerunCommand;
import gpufleet.support.Sandbox;
import gpufleet.util.UsageException;
import java.nio.file.Files;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The service against a stand-in for GitHub, with real runs. */
class ServiceTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private final List<String> log = new CopyOnWriteArrayList<>();
    private FakeGitHub github;
    private String main;

    @BeforeEach
    void project() throws Exception {
        github = new FakeGitHub();
        box.services.add(github);
        box.checks(
                "",
                "note",
                "git rev-parse HEAD >> $MARKS/ran; [ ! -e hold ] || " + "{ " + Sandbox.waitFor("go") + "; }");
        box.conf("SERVERS=gpu1", "RECONNECT=0", "FORGE=github", "FORGE_API=" + github.url(), "FORGE_REPO=lab/kernels");
        main = box.fork.head();
        github.branches.put("main", main);
    }

    @Test
    void aNewPushCancelsTheOlderRunAndSoDoesClosing() throws Exception {
        String first = box.fork.write("hold", "").commit();
        String second = box.fork.commit();
        github.pull(1, "member", first);
        Future<Boolean> service = Tasks.submit(this::serveOnce);
        Sandbox.until(() -> box.lines("ran").contains(first));

        github.pull(1, "member", second);
        Sandbox.until(() -> box.lines("ran").contains(second));
        github.unlisted.add(1);
        int asked = github.answers.size();
        Sandbox.until(() -> github.answers.size() > asked + 6);
        assertThat(github.state(second))
                .as("one that fell between two pages is not closed")
                .isEqualTo("pending");
        github.open.remove(1);

        assertThat(Tasks.await(service)).isTrue();
        assertThat(Stream.of(main, first, second).map(github::state)).containsExactly("success", "error", "error");
        assertThat(github.answers).contains(304);
        assertThat(box.confDir.resolve(".gpufleet/serve.json"))
                .content()
                .contains("\"checks\":[],\"pulls\":{},\"statuses\":{}");
    }

    @Test
    void anIncompleteRunIsTriedOnceMoreAndAMemberCanAskAgain() throws Exception {
        String change = box.fork.commit();
        assertThat(serveOnce()).isTrue();
        github.pull(1, "member", change);
        box.unreachable().add("gpu1");
        assertThat(serveOnce()).isTrue();
        assertThat(github.states(change)).endsWith("error").containsOnlyOnce("error");
        assertThat(Sandbox.children(box.confDir.resolve(".gpufleet/runs"))).hasSize(3);

        box.unreachable().clear();
        IntStream.range(0, 100)
                .forEach(number ->
                        github.comment(1, "outsider", number == 0 ? "/gpufleet retest" : "<!-- gpufleet -->"));
        github.comment(1, "member", "> /gpufleet retest\n\nNo.\n/gpufleet retest");
        serveOnce();
        assertThat(box.lines("ran")).containsExactly(main);
        github.comment(1, "member", "/gpufleet retest\r\nThe server is back.");
        serveOnce();
        serveOnce();
        assertThat(box.lines("ran")).containsExactly(main, change);
        assertThat(github.state(change)).isEqualTo("success");
        assertThat(github.comments).hasSize(103);
        assertThat(github.comments.get(0).get("body")).asString().contains("GREEN");
    }

    @Test
    void aResultWaitsForAForgeThatIsDownAndARateLimitOutlastsARestart() throws Exception {
        String held = box.fork.write("hold", "").commit();
        github.branches.put("main", held);
        Future<Boolean> service = Tasks.submit(this::serveOnce);
        Sandbox.until(
                () -> github.state(held).equals("pending") && !box.lines("ran").isEmpty());
        github.refusal = Map.entry(502, Map.of());
        Files.createFile(box.mark("go"));
        assertThat(Tasks.await(service)).isFalse();

        github.refusal = null;
        assertThat(serveOnce()).isTrue();
        assertThat(github.state(held)).isEqualTo("success");
        assertThat(box.lines("ran")).hasSize(1);

        github.refusal = Map.entry(
                403,
                Map.of(
                        "x-ratelimit-remaining",
                        "0",
                        "x-ratelimit-reset",
                        Long.toString(Instant.now().getEpochSecond() + 3000)));
        github.answers.clear();
        assertThat(serveOnce()).isFalse();
        assertThat(serveOnce()).isFalse();
        assertThat(github.answers).containsExactly(403);
        assertThat(log).anyMatch(line -> line.contains("asked again in 49m") || line.contains("asked again in 50m"));
    }

    @Test
    void badSettingsAreNamedBeforeAnythingStarts() throws Exception {
        github.refusal = Map.entry(401, Map.of());
        assertThatThrownBy(this::serveOnce)
                .isInstanceOf(UsageException.class)
                .hasMessageContaining("check GPUFLEET_FORGE_TOKEN");
        box.conf(
                "FORGE=github",
                "FORGE_API=" + github.url(),
                "FORGE_REPO=lab/kernels",
                "FORK=http://secret-token@127.0.0.1:1/lab/kernels");
        assertThatThrownBy(this::serveOnce).hasMessageContaining("holds the forge's token");
        box.conf("FORGE=gitlab", "FORGE_API=ftp://x", "FORGE_REPO=kernels", "SECRETS=GPUFLEET_FORGE_TOKEN");
        assertThat(box.gpufleet("serve").exits(2).err())
                .contains("github or gitea", "FORGE_API must be", "OWNER/NAME", "SECRETS cannot name");
        assertThat(box.lines("ran")).isEmpty();
    }

    private boolean serveOnce() throws Exception {
        try (Workspace workspace = new Workspace(
                        box.confDir.resolve("remoteTesting.conf"),
                        new RerunCommand(List.of("gpufleet"), List.of()),
                        log::add,
                        box.transport());
                Service service =
                        new Service(workspace::reopened, workspace.config().forge(), "secret-token", log::add)) {
            return service.run(Duration.ofMillis(1), true);
        }
    }
}
