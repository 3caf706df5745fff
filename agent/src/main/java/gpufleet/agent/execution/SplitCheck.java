package gpufleet.agent.execution;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.SplitConstraints;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Keeps splitting and batching from changing an answer, for one round. A result that could be their doing is held back,
 * and counts once the unit has run whole in a process of its own.
 */
final class SplitCheck implements ResultSink {
    /** Whether each further run is of the whole unit. Not in strict turns, which a test that fails every other time would fit. */
    private static final List<Boolean> FURTHER_RUNS = List.of(false, false, true, false, true);

    private final SuiteContext context;
    private final Round round;
    private final List<WorkItem> declared;
    private final OrderExperiments experiments;
    private final Set<Integer> skippedBefore;
    private final boolean applies;
    private final Map<String, List<TestAttempt>> held = new LinkedHashMap<>();
    private final Map<String, List<WorkItem>> processes = new HashMap<>();
    private final List<WorkItem> completed = new ArrayList<>();

    enum Round {
        FIRST,
        RETRY,
        REPEAT
    }

    /** A test that failed in one of the two, and not in the other. */
    private record Dispute(TestAttempt split, TestAttempt whole) {}

    /** @param declared all of the suite's work that this job has */
    SplitCheck(SuiteContext context, Round round, List<WorkItem> declared, OrderExperiments experiments) {
        SuiteTarget target = context.listed().target();
        this.context = context;
        this.round = round;
        this.declared = declared;
        this.experiments = experiments;
        this.skippedBefore = Set.copyOf(SplitConstraints.of(target.timings()).skipped());
        this.applies = target.suite().runner().sharesProcess();
    }

    synchronized void starting(WorkItem work) {
        if (applies && (work.isMerged() || work.isPiece())) {
            work.parts()
                    .forEach(part -> processes
                            .computeIfAbsent(part.unit(), unit -> new ArrayList<>())
                            .add(work));
        }
    }

    @Override
    public synchronized void record(TestAttempt seen) throws IOException {
        if (applies && isInDoubt(seen)) {
            held.computeIfAbsent(seen.work().unit(), unit -> new ArrayList<>()).add(seen);
        } else {
            context.recorder().record(seen);
        }
    }

    @Override
    public synchronized void markComplete(WorkItem work) throws IOException {
        if (held.containsKey(work.unit())) {
            completed.add(work);
        } else {
            context.recorder().markComplete(work);
        }
    }

    synchronized boolean holdsFailure() {
        return held.values().stream().flatMap(List::stream).anyMatch(TestAttempt::failed);
    }

    private boolean isInDoubt(TestAttempt seen) {
        WorkItem work = seen.work();
        Outcome outcome = seen.result().outcome();
        if (!(work.isPiece() || seen.started().isMerged())
                || seen.result().origin() != TestResult.Origin.TEST
                || context.listed().expectations().isExcused(seen.result(), seen.gpus())) {
            return false;
        } else if (work.batch().isDynamic()) {
            return round == Round.RETRY && outcome.isPass();
        } else if (!context.runner().supportsBatching()) {
            return false;
        } else if (outcome.isFailure()) {
            return round == Round.FIRST || work.lacksTestsBefore(seen.name());
        }
        boolean inDoubt = outcome.isPass()
                ? failedBefore()
                : outcome == Outcome.SKIPPED
                        && (round != Round.FIRST || !skippedBefore.contains(SplitConstraints.hash(seen.name())));
        return inDoubt && work.lacksTestsBefore(seen.name());
    }

    /** Whether this round runs tests because they failed, in this job or an earlier one. */
    private boolean failedBefore() {
        return round == Round.RETRY
                || (round == Round.FIRST
                        && context.listed().target().job().filter().selectors() != null);
    }

    /** Records all that is held. Nothing else of the round may be running. */
    void confirm() throws IOException {
        Map<String, TestAttempt> inWhole =
                experiments.run(held.keySet().stream().map(this::whole).toList());
        List<Dispute> disputes = new ArrayList<>();
        for (TestAttempt split : held.values().stream().flatMap(List::stream).toList()) {
            TestAttempt whole = Objects.requireNonNullElse(inWhole.remove(split.name()), split);
            boolean wasSkipped = split.result().outcome() == Outcome.SKIPPED;
            if (wasSkipped && whole.result().outcome() != Outcome.SKIPPED) {
                rememberWhole(split);
            }
            if (!wasSkipped && split.failed() != whole.failed()) {
                disputes.add(new Dispute(split, whole));
            } else {
                context.recorder().record(whole);
            }
        }
        for (TestAttempt other : inWhole.values()) {
            if (other.failed()) {
                context.recorder().recordBystander(other);
            }
        }
        settle(repeatable(disputes));
        for (WorkItem work : completed) {
            context.recorder().markComplete(work);
        }
        held.clear();
        completed.clear();
    }

    /** What follows a test cannot make it pass, so passes are confirmed without that. */
    private WorkItem whole(String unit) {
        List<TestAttempt> tests = Objects.requireNonNull(held.get(unit));
        WorkItem whole = tests.get(0).work().whole();
        return tests.stream().anyMatch(TestAttempt::failed) ? whole : OrderExperiments.upTo(whole, tests);
    }

    /** The disputes that come out the same way every time. The others are chance, and are recorded here. */
    private List<Dispute> repeatable(List<Dispute> all) throws IOException {
        List<Dispute> open = new ArrayList<>(all);
        for (boolean whole : FURTHER_RUNS) {
            Map<String, TestAttempt> seen = experiments.run(open.stream()
                    .map(dispute -> dispute.split().work().unit())
                    .distinct()
                    .flatMap(unit -> whole ? Stream.of(whole(unit)) : processes.getOrDefault(unit, List.of()).stream())
                    .distinct()
                    .toList());
            for (Dispute dispute : List.copyOf(open)) {
                TestAttempt expected = whole ? dispute.whole() : dispute.split();
                TestAttempt again = seen.get(expected.name());
                if (again == null || again.failed() != expected.failed()) {
                    open.remove(dispute);
                    recordChance(dispute);
                }
            }
        }
        return open;
    }

    private void recordChance(Dispute dispute) throws IOException {
        context.recorder().record(dispute.split());
        if (round == Round.FIRST && dispute.split().failed()) {
            // Pieces that run side by side can also get in each other's way by chance.
            rememberWhole(dispute.split());
        } else if (round == Round.FIRST) {
            context.recorder().record(dispute.whole());
        }
    }

    private void settle(List<Dispute> disputes) throws IOException {
        for (List<TestAttempt> failures : disputes.stream()
                .map(Dispute::whole)
                .filter(TestAttempt::failed)
                .collect(Collectors.groupingBy(
                        failure -> failure.work().unit(), LinkedHashMap::new, Collectors.toList()))
                .values()) {
            recordExplained(failures.get(0).work().whole(), failures);
        }
        Set<String> failInDeclaredOrder = recordFailuresInDeclaredOrder(disputes.stream()
                .map(Dispute::split)
                .filter(split -> split.failed()
                        && split.started().isMerged()
                        && !split.work().lacksTestsBefore(split.name()))
                .toList());
        for (Dispute dispute : disputes) {
            if (dispute.split().failed()
                    && !failInDeclaredOrder.contains(dispute.split().name())) {
                rememberWhole(dispute.split());
                context.recorder().record(dispute.whole());
            }
        }
    }

    /** The plain command runs all units in one process, so a failure after another unit may be its answer too. */
    private Set<String> recordFailuresInDeclaredOrder(List<TestAttempt> suspects) throws IOException {
        if (suspects.isEmpty()) {
            return Set.of();
        }
        Set<String> own = declared.stream()
                .flatMap(work -> work.whole().batch().tests().stream())
                .collect(Collectors.toSet());
        WorkItem all = OrderExperiments.withTests(
                suspects.get(0).work().whole(),
                context.listed().units().stream()
                        .flatMap(unit -> unit.tests().stream())
                        .filter(own::contains)
                        .toList());
        Map<String, TestAttempt> seen = experiments.run(List.of(OrderExperiments.upTo(all, suspects)));
        List<TestAttempt> failures = suspects.stream()
                .filter(suspect -> Stream.ofNullable(seen.get(suspect.name())).anyMatch(TestAttempt::failed))
                .toList();
        recordExplained(all, failures);
        return failures.stream().map(TestAttempt::name).collect(Collectors.toSet());
    }

    private void recordExplained(WorkItem whole, List<TestAttempt> failures) throws IOException {
        for (TestAttempt failure : experiments.explain(whole, failures)) {
            context.recorder().record(failure);
        }
    }

    private void rememberWhole(TestAttempt split) throws IOException {
        context.recorder().markNeedsWhole(split.work().unit());
    }
}
