package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.TestExpectations;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.pattern.TestPattern;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Log;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Where each of a suite's tests stands. Every attempt goes to the journal at once, so a failure is not lost while its
 * retry waits; a later attempt there replaces an earlier one.
 */
final class ResultRecorder implements ResultSink {
    private final String backend;
    private final String suite;
    private final TestExpectations expectations;
    private final EventSink journal;
    private final ResultTable entries;
    private final Map<String, List<TestResult>> thisRound = new HashMap<>();
    private final Set<String> wholeUnits = new HashSet<>();
    /** By test, the attempts in which it has failed, if those are counted. */
    private final Map<String, Set<Integer>> failedAttempts = new HashMap<>();

    private final boolean countsFailures;
    private Set<String> retried = Set.of();
    private volatile boolean hasFailure;

    record Entry(
            WorkItem work,
            int attempt,
            TestResult result,
            @Nullable Log log,
            boolean hasPassed,
            @Nullable String after) {
        /** And not a stand-in for what went wrong round the tests. */
        boolean isTest() {
            return !result.name().equals(work.batch().name())
                    || work.batch().tests().contains(result.name());
        }
    }

    ResultRecorder(ListedSuite listed, EventSink journal) {
        this.backend = listed.target().backend().name();
        this.suite = listed.target().suite().name();
        this.expectations = listed.expectations();
        this.journal = journal;
        this.entries = new ResultTable(listed);
        this.countsFailures = listed.target().countsFailures();
    }

    /** Whether the current round has had one. */
    boolean hasFailure() {
        return hasFailure;
    }

    synchronized List<Entry> where(Predicate<Entry> condition) {
        return entries.where(condition);
    }

    /** From now on only these tests can change, and others only for the worse. */
    synchronized void beginRound(List<Entry> tests) {
        retried = Set.copyOf(tests.stream().map(entry -> entry.result().name()).toList());
        thisRound.clear();
        hasFailure = false;
    }

    /** Settles the tests that were to run again and said nothing. */
    synchronized void endRound(int attempt) throws IOException {
        for (Entry old : where(entry -> retried.contains(entry.result().name()) && entry.attempt() < attempt)) {
            TestResult before = old.result();
            // Julia names an inner set only when it fails, so one passes if the set round it did.
            List<TestResult> outer = thisRound.getOrDefault(old.work().unit(), List.of()).stream()
                    .filter(result -> old.work().batch().indexOf(before.name()) < 0
                            && TestPattern.isWithin(before.name(), result.name()))
                    .toList();
            if (!outer.isEmpty()
                    && outer.stream().allMatch(result -> result.outcome().isPass())) {
                put(
                        old.work(),
                        attempt,
                        outcomeAfter(old, before.withOutcome(Outcome.PASSED, "")),
                        old.log(),
                        null,
                        null);
            } else if (before.outcome().isPass()) {
                put(
                        old.work(),
                        attempt,
                        before.withOutcome(
                                Outcome.NOT_RUN, "it passed before, but run " + attempt + " did not report it"),
                        null,
                        null,
                        null);
            }
        }
    }

    /** For a failure of a test that ran only to keep another company. After the first round it has had its own answer. */
    synchronized void recordBystander(TestAttempt seen) throws IOException {
        Entry old = entries.get(seen.name(), seen.work());
        boolean flaky = old != null && old.hasPassed() && seen.attempt() > 1;
        record(
                flaky
                        ? seen.with(seen.result()
                                .withOutcome(Outcome.FLAKY, seen.result().message()))
                        : seen);
    }

    synchronized void markNeedsWhole(String unit) throws IOException {
        if (wholeUnits.add(unit)) {
            journal.add(new JournalEvent.NeedsWhole(backend, suite, unit));
            journal.notice(Job.key(backend, suite) + ": '" + unit
                    + "' gave another answer when it was split or shared a process," + " so it runs whole from now on");
        }
    }

    synchronized boolean needsWhole(String unit) {
        return wholeUnits.contains(unit);
    }

    @Override
    public synchronized void record(TestAttempt seen) throws IOException {
        WorkItem work = seen.work();
        int attempt = seen.attempt();
        RecipeShell.Finished process = seen.process();
        TestResult result = withUniqueName(work, expectations.apply(work.unit(), seen.result(), seen.gpus(), journal));
        Entry old = entries.get(result.name(), work);
        Log log = process == null
                ? null
                : result.output().isEmpty()
                        ? process.log(result.outcome().needsAttention())
                        : process.logWithTail(result.output());
        if (countsFailures && result.outcome().isFailure()) {
            failedAttempts
                    .computeIfAbsent(result.name(), name -> new HashSet<>())
                    .add(attempt);
        }
        if (attempt > 1) {
            thisRound.computeIfAbsent(work.unit(), key -> new ArrayList<>()).add(result);
        }
        if (old != null && old.attempt() < attempt && retried.contains(result.name())) {
            TestResult next = outcomeAfter(old, result);
            put(
                    old.work(),
                    attempt,
                    next,
                    next.outcome().needsAttention() && !result.outcome().isFailure() ? old.log() : log,
                    seen.usage(),
                    seen.after());
        } else if (old == null ? !standsForRetried(result) : isWorse(old, attempt, result)) {
            put(work, attempt, result, log, seen.usage(), seen.after());
        }
    }

    /** Julia reports a set that passes in place of the sets in it. */
    private boolean standsForRetried(TestResult result) {
        return result.outcome().isAcceptable()
                && retried.stream().anyMatch(test -> TestPattern.isWithin(test, result.name()));
    }

    @Override
    public void markComplete(WorkItem work) throws IOException {
        List<String> names = new ArrayList<>(
                work.batch().isDynamic() ? List.of(work.unit()) : work.batch().tests());
        names.removeIf(name -> !work.batch().isDynamic() && !name.endsWith("[*]"));
        if (!names.isEmpty()) {
            journal.add(new JournalEvent.Settled(backend, suite, names));
        }
    }

    /** Dynamic units show only as they run that two have a test of one name. A retry of one could hide the other. */
    private TestResult withUniqueName(WorkItem work, TestResult result) {
        Entry first = entries.get(result.name(), work);
        if (first == null || !work.batch().isDynamic() || first.work().unit().equals(work.unit())) {
            return result;
        }
        Outcome outcome = result.outcome().isFailure() ? result.outcome() : Outcome.NOT_RUN;
        String message = "the unit '" + first.work().unit() + "' has a test of the same name. " + result.message();
        return new TestResult(
                result.name() + " (in " + work.unit() + ")",
                outcome,
                result.seconds(),
                message.strip(),
                result.output());
    }

    /** A fixture that runs again with a retried test says nothing new unless it now fails. */
    private static boolean isWorse(Entry old, int attempt, TestResult result) {
        return result.outcome().worseThan(old.result().outcome())
                && (old.attempt() == attempt || result.outcome().isFailure() || result.outcome() == Outcome.FLAKY);
    }

    private TestResult outcomeAfter(Entry old, TestResult now) {
        TestResult before = old.result();
        if (before.outcome().isFailure()) {
            return now.outcome().isFailure()
                    ? now
                    : now.outcome().isPass() && !countsFailures
                            ? before.withOutcome(Outcome.FLAKY, before.message())
                            : before;
        }
        if (before.outcome().isPass() && now.outcome().isFailure()) {
            return now.withOutcome(
                    now.outcome(), "on run " + (old.attempt() + 1) + ", having passed before: " + now.message());
        }
        return before.outcome() == Outcome.FLAKY && now.outcome().isPass() ? before : now;
    }

    private void put(
            WorkItem work,
            int attempt,
            TestResult result,
            @Nullable Log log,
            @Nullable ProcessUsage usage,
            @Nullable String after)
            throws IOException {
        Entry old = entries.get(result.name(), work);
        Set<Integer> failed = failedAttempts.get(result.name());
        boolean passedBefore = (old != null && old.hasPassed()) || (failed != null && failed.size() < attempt);
        entries.put(new Entry(
                work, attempt, result, log, passedBefore || result.outcome().isPass(), after));
        hasFailure = hasFailure || (result.outcome().isFailure() && (failed == null || failed.contains(attempt)));
        journal.add(new JournalEvent.Tested(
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
                (passedBefore && result.outcome().isFailure()) ? true : null,
                result.name().equals(work.batch().remainder()) ? true : null,
                after,
                result.measurements().isEmpty() ? null : result.measurements(),
                failed == null ? null : failed.size()));
    }
}
