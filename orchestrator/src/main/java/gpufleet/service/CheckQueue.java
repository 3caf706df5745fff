package gpufleet.service;

import gpufleet.agent.json.Json;
import gpufleet.agent.json.StoredNames;
import gpufleet.forge.CommitStatus;
import java.net.URI;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** All that the service must remember, and the rules of its queue. It does no work itself, and one thread may change it. */
public final class CheckQueue {
    private final String repository;
    private final List<Check> checks;
    private final Map<String, PullState> pulls;
    private final Map<String, CommitStatus> statuses;
    private String branchHead;
    private long nextId;
    private boolean pushWasLast;
    private long notBefore;

    /**
     * @param statuses by commit, what the forge was last told
     * @param notBefore the epoch milliseconds until which the forge has asked to be left alone
     */
    @StoredNames("format repository branchHead nextId pushWasLast notBefore checks pulls statuses")
    record Stored(
            int format,
            String repository,
            String branchHead,
            long nextId,
            boolean pushWasLast,
            long notBefore,
            List<Check> checks,
            Map<String, PullState> pulls,
            Map<String, CommitStatus> statuses)
            implements Json.Stored {
        static Stored empty(String repository) {
            return new Stored(Json.FORMAT, repository, "", 1, false, 0, List.of(), Map.of(), Map.of());
        }
    }

    CheckQueue(Stored stored) {
        repository = stored.repository();
        branchHead = stored.branchHead();
        nextId = stored.nextId();
        pushWasLast = stored.pushWasLast();
        notBefore = stored.notBefore();
        checks = new ArrayList<>(stored.checks());
        pulls = new TreeMap<>(stored.pulls());
        statuses = new TreeMap<>(stored.statuses());
    }

    Stored stored() {
        return new Stored(
                Json.FORMAT,
                repository,
                branchHead,
                nextId,
                pushWasLast,
                notBefore,
                checks(),
                new TreeMap<>(pulls),
                new TreeMap<>(statuses));
    }

    /** The oldest first. */
    List<Check> checks() {
        return List.copyOf(checks);
    }

    void branchIsAt(String branch, String commit) {
        if (!commit.equals(branchHead)) {
            branchHead = commit;
            add(new Check.Subject(0, commit, branch, "", true));
        }
    }

    List<Integer> pulls() {
        return pulls.keySet().stream().map(Integer::valueOf).sorted().toList();
    }

    PullState pull(int number) {
        return pulls.getOrDefault(Integer.toString(number), PullState.NEW);
    }

    void setPull(int number, PullState state) {
        pulls.put(Integer.toString(number), state);
    }

    void closePull(int number) {
        pulls.remove(Integer.toString(number));
        cancel(number, "the pull request was closed");
    }

    /** The check of a pull request's head; empty while that waits for approval. */
    Optional<Check> checkOf(int pull) {
        return checks.stream()
                .filter(check -> check.subject().pull() == pull && check.isWanted())
                .findFirst();
    }

    void add(Check.Subject subject) {
        checks.add(Check.queued(nextId++, subject));
    }

    void cancel(int pull, String reason) {
        checkOf(pull).ifPresent(check -> replace(check.cancelled(reason)));
    }

    /** The branch and the pull requests take turns, each in the order in which they came. */
    Optional<Check> next(int capacity, Set<Long> deferred) {
        return checks.stream()
                                .filter(check -> check.stage() == Check.Stage.RUNNING)
                                .count()
                        >= capacity
                ? Optional.empty()
                : checks.stream()
                        .filter(check -> check.stage() == Check.Stage.QUEUED && !deferred.contains(check.id()))
                        .min(Comparator.comparing(
                                        (Check check) -> check.subject().isPush() == pushWasLast)
                                .thenComparingLong(Check::id));
    }

    void start(Check check, String run) {
        pushWasLast = check.subject().isPush();
        replace(check.started(run));
    }

    void replace(Check check) {
        checks.replaceAll(old -> old.id() == check.id() ? check : old);
    }

    boolean isIdle() {
        return checks.stream().allMatch(check -> check.stage() == Check.Stage.DONE);
    }

    /** By commit, the statuses that the forge has yet to be told. Where checks share a commit, the latest that is wanted speaks. */
    Map<String, CommitStatus> unsentStatuses(@Nullable URI pages) {
        Map<String, CommitStatus> due = new LinkedHashMap<>();
        checks.stream()
                .sorted(Comparator.comparing(Check::isWanted).thenComparingLong(Check::id))
                .forEach(check -> due.put(check.subject().commit(), check.status(pages)));
        due.entrySet().removeAll(statuses.entrySet());
        return due;
    }

    void markSent(String commit, CommitStatus status) {
        statuses.put(commit, status);
    }

    /** Drops the checks of which nothing more will be said, so that the queue does not grow. */
    void forgetReported(@Nullable URI pages) {
        Set<String> busy = new HashSet<>(unsentStatuses(pages).keySet());
        checks.stream()
                .filter(check -> check.stage() != Check.Stage.DONE
                        || (check.isWanted() && !check.subject().isPush()))
                .forEach(check -> busy.add(check.subject().commit()));
        checks.removeIf(check -> check.stage() == Check.Stage.DONE
                && (check.isWanted()
                        ? check.subject().isPush()
                                && !busy.contains(check.subject().commit())
                        : !unsentStatuses(pages).containsKey(check.subject().commit())));
        statuses.keySet()
                .retainAll(
                        checks.stream().map(check -> check.subject().commit()).collect(Collectors.toSet()));
    }

    Instant notBefore() {
        return Instant.ofEpochMilli(notBefore);
    }

    void setNotBefore(Instant time) {
        notBefore = time.toEpochMilli();
    }
}
