package gpufleet.service;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.json.Json;
import gpufleet.forge.CommitStatus;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class CheckQueueTest {
    private static final Check.Result GREEN = new Check.Result(Verdict.GREEN, "1 passed");

    private final CheckQueue queue = new CheckQueue(CheckQueue.Stored.empty("lab/kernels"));

    @Test
    void theBranchAndThePullRequestsTakeTurnsWithinTheFreeCheckouts() {
        Stream.of(1, 2, 3).forEach(number -> queue.add(pull(number, "p" + number)));
        Stream.of("m1", "m1", "m2").forEach(commit -> queue.branchIsAt("main", commit));
        assertThat(Stream.generate(() -> start(4))
                        .limit(4)
                        .map(check -> check.subject().commit()))
                .containsExactly("m1", "p1", "m2", "p2");
        assertThat(queue.next(4, Set.of())).isEmpty();
        assertThat(queue.next(5, Set.of())).map(Check::id).hasValue(3L);
        assertThat(queue.next(5, Set.of(3L))).isEmpty();
    }

    @Test
    void aMergedPullRequestsCancellationDoesNotOverwriteTheBranchsVerdict() {
        queue.add(pull(1, "same"));
        start(2);
        queue.closePull(1);
        queue.branchIsAt("main", "same");
        queue.replace(start(2).ended(GREEN));
        assertThat(report()).containsExactly("success");
        queue.replace(queue.checks().get(0).ended(new Check.Result(Verdict.CANCELLED, "")));
        assertThat(report()).isEmpty();
        assertThat(queue.checks()).isEmpty();
    }

    @Test
    void itHoldsNothingOfAThousandChecksThatAreOver() {
        for (int number = 1; number <= 500; number++) {
            queue.branchIsAt("main", "m" + number);
            queue.replace(start(1).ended(GREEN));
            queue.setPull(number, PullState.NEW);
            queue.add(pull(number, "p" + number));
            queue.closePull(number);
            assertThat(report()).containsExactlyInAnyOrder("success", "error");
        }
        assertThat(Json.text(queue.stored())).endsWith("\"checks\":[],\"pulls\":{},\"statuses\":{}}");
    }

    @Test
    void itsFileIsWrittenAndReadAsReleased() throws IOException {
        CheckQueue.Stored stored = new CheckQueue.Stored(
                1,
                "lab/kernels",
                "abc",
                3,
                true,
                5,
                List.of(new Check(2, pull(7, "def"), Check.Stage.DONE, 1, "20260101-000000-aaaa", "closed", GREEN)),
                Map.of(
                        "7",
                        new PullState(
                                "def",
                                "2026-01-01T00:00:00Z",
                                List.of("def"),
                                List.of("9 /gpufleet retest"),
                                "def pending")),
                Map.of("def", new CommitStatus("pending", "Queued", "")));
        Path golden = Path.of("src/test/resources/format-1-golden/serve.json");
        assertThat(golden).hasContent(Json.text(stored));
        assertThat(Json.read(golden, CheckQueue.Stored.class)).isEqualTo(stored);
    }

    private static Check.Subject pull(int number, String commit) {
        return new Check.Subject(number, commit, "main", "abc", true);
    }

    private Check start(int capacity) {
        Check next = queue.next(capacity, Set.of()).orElseThrow();
        queue.start(next, "run");
        return next.started("run");
    }

    private List<String> report() {
        Map<String, CommitStatus> due = queue.unsentStatuses(null);
        due.forEach(queue::markSent);
        queue.forgetReported(null);
        return due.values().stream().map(CommitStatus::state).toList();
    }
}
