package gpufleet.agent.work;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Usage;
import gpufleet.agent.runner.Result;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Where each of a suite's tests stands. Every attempt goes to the journal at once, so a failure is not lost while its
 * retry waits; a later attempt there replaces an earlier one.
 */
final class Ledger {
    private final String backend;
    private final String suite;
    private final Rules rules;
    private final Journal journal;
    private final Map<String, Entry> entries = new LinkedHashMap<>();
    private final Map<String, List<Result>> thisRound = new HashMap<>();
    private Set<String> again = Set.of();
    private volatile boolean hasFailure;

    record Entry(
            Work work, int attempt, Result result, @Nullable Log log, boolean hasPassed) {
        /** And not a stand-in for what went wrong round the tests. */
        boolean isTest() {
            return !result.name().equals(work.batch().name())
                    || work.batch().tests().contains(result.name());
        }
    }

    Ledger(String backend, String suite, Rules rules, Journal journal) {
        this.backend = backend;
        this.suite = suite;
        this.rules = rules;
        this.journal = journal;
    }

    /** Whether the current round has had one. */
    boolean hasFailure() {
        return hasFailure;
    }

    synchronized List<Entry> where(Predicate<Entry> condition) {
        return entries.values().stream().filter(condition).toList();
    }

    /** From now on only these tests can change, and others only for the worse. */
    synchronized void beginRound(List<Entry> tests) {
        again = Set.copyOf(tests.stream().map(entry -> entry.result().name()).toList());
        thisRound.clear();
        hasFailure = false;
    }

    /** Settles the tests that were to run again and said nothing. */
    synchronized void endRound(int attempt) throws IOException {
        for (Entry old : where(entry -> again.contains(entry.result().name()) && entry.attempt() < attempt)) {
            Result before = old.result();
            // Julia names an inner set only when it fails, so one passes if the set round it did.
            List<Result> outer = thisRound.getOrDefault(old.work().unit(), List.of()).stream()
                    .filter(result -> old.work().batch().open() && TestPattern.within(before.name(), result.name()))
                    .toList();
            if (!outer.isEmpty()
                    && outer.stream().allMatch(result -> result.outcome().pass())) {
                put(old.work(), attempt, outcomeAfter(old, before.as(Outcome.PASSED, "")), old.log(), null);
            } else if (before.outcome().pass()) {
                put(
                        old.work(),
                        attempt,
                        before.as(Outcome.NOT_RUN, "it passed before, but run " + attempt + " did not report it"),
                        null,
                        null);
            }
        }
    }

    synchronized void record(
            Work work, int attempt, Result raw, List<Card> cards, Shell.@Nullable Ran process, @Nullable Usage usage)
            throws IOException {
        Result result = distinct(work, rules.apply(raw, cards, journal));
        Entry old = entries.get(result.name());
        Log log = process == null
                ? null
                : result.output().isEmpty()
                        ? process.log(result.outcome().trouble())
                        : process.logEnding(result.output());
        if (attempt > 1) {
            thisRound.computeIfAbsent(work.unit(), key -> new ArrayList<>()).add(result);
        }
        if (old != null && old.attempt() < attempt && again.contains(result.name())) {
            Result next = outcomeAfter(old, result);
            put(
                    old.work(),
                    attempt,
                    next,
                    next.outcome().trouble() && !result.outcome().failure() ? old.log() : log,
                    usage);
        } else if (old == null ? attempt == 1 || !result.outcome().harmless() : isNews(old, attempt, result)) {
            put(work, attempt, result, log, usage);
        }
    }

    /** Says that the work's open unit, or its families of cases, will report nothing more. */
    void settle(Work work) throws IOException {
        List<String> names = new ArrayList<>(
                work.batch().open() ? List.of(work.unit()) : work.batch().tests());
        names.removeIf(name -> !work.batch().open() && !name.endsWith("[*]"));
        if (!names.isEmpty()) {
            journal.add(new Event.Settled(backend, suite, names));
        }
    }

    /** Open units show only as they run that two have a test of one name. A retry of one could hide the other. */
    private Result distinct(Work work, Result result) {
        Entry first = entries.get(result.name());
        if (first == null || first.work().unit().equals(work.unit())) {
            return result;
        }
        Outcome outcome = result.outcome().failure() ? result.outcome() : Outcome.NOT_RUN;
        String message = "the unit '" + first.work().unit() + "' has a test of the same name. " + result.message();
        return new Result(
                result.name() + " (in " + work.unit() + ")",
                outcome,
                result.seconds(),
                message.strip(),
                result.output());
    }

    /** A fixture that runs again with a retried test says nothing new unless it now fails. */
    private static boolean isNews(Entry old, int attempt, Result result) {
        return result.outcome().worseThan(old.result().outcome())
                && (old.attempt() == attempt || result.outcome().failure());
    }

    private static Result outcomeAfter(Entry old, Result now) {
        Result before = old.result();
        if (before.outcome().failure()) {
            return now.outcome().failure()
                    ? now
                    : now.outcome().pass() ? before.as(Outcome.FLAKY, before.message()) : before;
        }
        if (before.outcome().pass() && now.outcome().failure()) {
            return now.as(now.outcome(), "on run " + (old.attempt() + 1) + ", having passed before: " + now.message());
        }
        return before.outcome() == Outcome.FLAKY && now.outcome().pass() ? before : now;
    }

    private void put(Work work, int attempt, Result result, @Nullable Log log, @Nullable Usage usage)
            throws IOException {
        Entry old = entries.get(result.name());
        boolean passedBefore = old != null && old.hasPassed();
        entries.put(
                result.name(),
                new Entry(
                        work,
                        attempt,
                        result,
                        log,
                        passedBefore || result.outcome().pass()));
        hasFailure = hasFailure || result.outcome().failure();
        journal.add(new Event.Tested(
                System.currentTimeMillis(),
                backend,
                suite,
                work.unit(),
                result.name(),
                result.outcome(),
                attempt,
                result.seconds(),
                result.message(),
                log,
                usage,
                passedBefore && result.outcome().failure() ? true : null,
                result.name().equals(work.batch().remainder()) ? true : null));
    }
}
