package gpufleet.agent.execution;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Takes one piece of work to a result for each of its tests. After a crash it finds the culprit, and runs the rest afresh.
 * What failed for want of a healthy GPU or of memory gets no result here, and is handed back.
 */
final class BatchExecutor {
    /** On a wedged GPU every test hangs, and each would take the whole limit to say so. */
    private static final int MAX_CONSECUTIVE_TIMEOUTS = 3;

    private final SuiteContext context;
    private final WorkItem work;
    private final Lease lease;
    private final int attempt;
    private final ResultSink sink;
    private final Map<String, WorkItem> parts = new HashMap<>();
    private final Set<String> completed = new LinkedHashSet<>();

    /** No list holds the tests of a dynamic batch, so nothing else would miss one that was set aside. */
    private final Set<String> pending;

    /** What went wrong round the tests of several units, and in which process. */
    private @Nullable TestResult batchError;

    private @Nullable ProcessResult batchErrorProcess;
    /** The units that ran out of memory; "" if it could have been any. */
    private final Set<String> oomUnits = new HashSet<>();

    /** Whether it showed more than a plain failure of a test, which could not explain an error in a shared process. */
    private boolean causedBatchError;

    /** Whether a listed test did not exist for a process that saw only some of the GPUs. */
    private boolean needsAllGpus;

    /** Tests that passed in a process which a later test then ended. */
    private final Set<String> withoutExit = new HashSet<>();

    private double testSeconds;
    private long gpuPeak;
    private int consecutiveTimeouts;

    /** Ends the work on this lease. */
    private static final class LeaseUnusableException extends Exception {
        final int gpuFailures;

        LeaseUnusableException(int gpuFailures) {
            this.gpuFailures = gpuFailures;
        }
    }

    BatchExecutor(SuiteContext context, WorkItem work, Lease lease, int attempt, ResultSink sink) {
        this.sink = sink;
        this.context = context;
        this.work = work;
        this.lease = lease;
        this.attempt = attempt;
        this.pending = new LinkedHashSet<>(work.reschedule().pending());
        for (WorkItem part : work.isMerged() ? work.parts() : List.<WorkItem>of()) {
            part.batch().tests().forEach(test -> parts.put(test, part));
        }
    }

    /** The time that its tests say they took. */
    double testSeconds() {
        return testSeconds;
    }

    long gpuPeak() {
        return gpuPeak;
    }

    /** Returns what must be started again on another lease. */
    List<WorkItem> run() throws IOException {
        try {
            runAll();
            checkExitOfEarlierTests();
        } catch (LeaseUnusableException e) {
            List<String> open = pending.stream()
                    .filter(test -> work.batch().isDynamic() && !completed.contains(test))
                    .toList();
            return incompleteParts().stream()
                    .map(part -> {
                        boolean outOfMemory = oomUnits.contains("") || oomUnits.contains(part.unit());
                        WorkItem.Reschedule redo = new WorkItem.Reschedule(
                                open,
                                work.reschedule().gpuFailures() + e.gpuFailures,
                                work.reschedule().afterOom() || outOfMemory);
                        return (outOfMemory ? part.withWholeGpus() : part).rescheduled(redo);
                    })
                    .toList();
        }
        if (work.isMerged()) {
            return runUnitsSeparately();
        } else if (needsAllGpus) {
            return incompleteParts().stream().map(WorkItem::withAllGpus).toList();
        }
        for (String test :
                pending.stream().filter(test -> !completed.contains(test)).toList()) {
            record(
                    new TestResult(test, Outcome.NOT_RUN, 0, "it was to run afresh, but never reported"),
                    ProcessResult.notStarted(List.of(), ""));
        }
        sink.markComplete(work);
        return List.of();
    }

    private void runAll() throws IOException, LeaseUnusableException {
        Deque<Batch> waiting = new ArrayDeque<>(List.of(work.batch()));
        for (Batch batch = waiting.poll(); batch != null && batchError == null; batch = waiting.poll()) {
            int before = completed.size();
            ProcessResult run = runAndRecord(batch);
            Resolution resolution = run.resolution();
            pending.addAll(batch.isDynamic() ? resolution.toRerun() : List.of());
            isolateSuspects(batch, run);
            noteTestsWithoutExit(resolution);
            if (completed.size() == before
                    && (resolution.mayHaveUnlistedRest()
                            || !resolution.toRerun().isEmpty())) {
                // It cannot leave out what has run, so it would only die in the same place again.
                for (String name : resolution.toRerun().isEmpty() ? List.of(batch.remainder()) : resolution.toRerun()) {
                    record(
                            new TestResult(
                                    name, Outcome.NOT_RUN, 0, "it cannot be run without the test that failed first"),
                            run);
                }
            } else {
                waiting.addAll(
                        resolution.toRerun().isEmpty()
                                ? List.of()
                                : context.runner().select(batch, resolution.toRerun()));
                boolean allWantedDone = !batch.only().isEmpty() && completed.containsAll(batch.only());
                if (resolution.mayHaveUnlistedRest() && !allWantedDone) {
                    waiting.add(batch.without(List.copyOf(completed)));
                }
            }
        }
    }

    private void noteTestsWithoutExit(Resolution resolution) {
        Suite suite = context.listed().target().suite();
        boolean cutOff = resolution.results().stream()
                .anyMatch(result -> result.outcome() == Outcome.CRASHED || result.outcome() == Outcome.TIMEOUT);
        if (cutOff
                && attempt == 1
                && suite.runner().isSplittable()
                && suite.policy().mayExcuseFailures()) {
            resolution.results().stream()
                    .filter(result -> result.outcome().isPass())
                    .forEach(result -> withoutExit.add(result.name()));
        }
    }

    /** A crash that is excused would otherwise hide what only a process's end shows of the tests before it, such as a leak. */
    private void checkExitOfEarlierTests() throws IOException, LeaseUnusableException {
        List<String> tests =
                work.batch().tests().stream().filter(withoutExit::contains).toList();
        if (tests.isEmpty() || batchError != null) {
            return;
        }
        for (Batch batch : context.runner().select(work.batch(), tests)) {
            ProcessResult run = execute(batch);
            for (TestResult result : run.resolution().results()) {
                if (result.origin() == TestResult.Origin.PROCESS) {
                    record(result, run);
                }
            }
        }
    }

    /** Sharing a process must cost no unit its own answer, so each gets a process for whatever is still open. */
    private List<WorkItem> runUnitsSeparately() throws IOException {
        List<WorkItem> again = new ArrayList<>();
        List<WorkItem> open = incompleteParts();
        boolean found = false;
        for (WorkItem part : open) {
            BatchExecutor separate = new BatchExecutor(context, part, lease, attempt, sink);
            again.addAll(separate.run());
            found |= separate.causedBatchError;
        }
        if (batchError != null && batchErrorProcess != null && !found) {
            WorkItem first = work.parts().get(0);
            String suffix =
                    "; its process also ran " + (work.parts().size() - 1) + " other units, and none does that alone";
            TestResult unattributed = new TestResult(
                    first.batch().name(), batchError.outcome(), batchError.seconds(), batchError.message() + suffix);
            report(first, unattributed.withOrigin(TestResult.Origin.PROCESS), batchErrorProcess);
        }
        for (WorkItem part : open.isEmpty() ? work.parts() : List.<WorkItem>of()) {
            sink.markComplete(part);
        }
        return again;
    }

    /** Of each part, what has no result yet. A dynamic unit cannot say, so it is all of it. */
    private List<WorkItem> incompleteParts() {
        if (work.batch().isDynamic()) {
            return List.of(work);
        }
        Set<String> done = new HashSet<>(completed);
        completed.forEach(test -> done.add(TestUnit.parameterizedName(test)));
        pending.forEach(test -> done.remove(TestUnit.parameterizedName(test)));
        List<WorkItem> open = new ArrayList<>();
        for (WorkItem part : work.parts()) {
            List<String> tests = part.batch().tests().stream()
                    .filter(test -> !done.contains(test))
                    .toList();
            if (tests.size() == part.batch().tests().size()) {
                open.add(part);
            } else if (!tests.isEmpty()) {
                context.runner().select(part.batch(), tests).forEach(batch -> open.add(part.withBatch(batch)));
            }
        }
        return open;
    }

    private void isolateSuspects(Batch batch, ProcessResult run) throws IOException, LeaseUnusableException {
        TestResult unattributed = run.resolution().unattributed();
        Outcome observed = unattributed == null ? Outcome.FAILED : unattributed.outcome();
        boolean culpritFound = false;
        for (String suspect : run.resolution().suspects()) {
            for (Batch alone : context.runner().select(batch, List.of(suspect))) {
                ProcessResult again = runAndRecord(alone);
                TestResult own = again.resolution().unattributed();
                if (own != null) {
                    record(own.withName(suspect), again);
                }
                culpritFound |= own != null
                        || again.resolution().results().stream()
                                .anyMatch(r -> r.outcome().isFailure()
                                        && (observed == Outcome.FAILED || r.outcome() != Outcome.FAILED));
            }
        }
        if (!culpritFound && unattributed != null) {
            record(unattributed, run);
        }
    }

    /** Runs the batch in one process, and records what that settles. */
    private ProcessResult runAndRecord(Batch batch) throws IOException, LeaseUnusableException {
        ProcessResult run = execute(batch);
        List<TestResult> results = run.wanted(batch);
        List<TestResult> outOfMemory = mayHaveSharedGpu(run)
                ? results.stream().filter(run::ranOutOfMemory).toList()
                : List.of();
        // What went wrong round the tests will be looked for again, so no test is spared that second run.
        boolean onlyFailures = batch.tests().size() > 1
                && (work.isMerged() ? results : outOfMemory).stream().anyMatch(batch::isBatchError);
        for (TestResult result : results) {
            if (!outOfMemory.contains(result)
                    && (!onlyFailures || result.outcome().isFailure())) {
                record(result, run);
            } else if (!batch.isDynamic() || !batch.isBatchError(result)) {
                pending.add(result.name());
            }
        }
        recordUnasked(batch, run);
        if (!outOfMemory.isEmpty()) {
            outOfMemory.forEach(result -> oomUnits.add(
                    batch.isBatchError(result) ? "" : partOf(result).unit()));
            pending.addAll(run.resolution().toRerun());
            context.journal()
                    .notice(context.listed().target().key() + ": '"
                            + outOfMemory.get(0).name()
                            + "' ran out of GPU memory on a shared GPU, and was run again alone");
            throw new LeaseUnusableException(0);
        }
        return run;
    }

    private void recordUnasked(Batch batch, ProcessResult run) throws IOException {
        for (TestResult result : run.unasked(batch, work.whole().batch())) {
            if (attempt > 1 || result.outcome().isFailure()) {
                report(work.whole(), result, run);
            }
        }
    }

    /** Whether the server could give it more GPUs than it has, which it cannot once one has failed. */
    private boolean hasSomeGpus() {
        List<Device> all = context.listed().target().inventory().devices();
        return !lease.devices().isEmpty()
                && lease.request().gpus() != Suite.ALL_GPUS
                && lease.devices().size() < all.size()
                && all.stream()
                        .allMatch(
                                device -> context.health().foreignUsage(device).failure() == null);
    }

    private void report(WorkItem part, TestResult result, ProcessResult run) throws IOException {
        sink.record(new TestAttempt(part, work, attempt, result, lease.gpus(), run.process(), run.usage(), null));
    }

    private boolean mayHaveSharedGpu(ProcessResult run) {
        return !lease.devices().isEmpty()
                && !work.reschedule().afterOom()
                && run.process() != null
                && (lease.request().memory() > 0 || context.health().hasForeignProcess(lease));
    }

    /** Nothing that a process reports from a GPU that failed under it counts, not even a pass. */
    private ProcessResult execute(Batch batch) throws IOException, LeaseUnusableException {
        if (context.health().failure(lease).isPresent()) {
            throw new LeaseUnusableException(0);
        } else if (consecutiveTimeouts >= MAX_CONSECUTIVE_TIMEOUTS) {
            return ProcessResult.notStarted(
                    batch.names(), "not tried, after " + consecutiveTimeouts + " tests in a row timed out");
        }
        ProcessResult run = context.executor().run(work, batch, lease, attempt);
        Optional<String> failure = context.health().failure(lease);
        if (failure.isPresent() && work.reschedule().gpuFailures() < WorkItem.MAX_GPU_FAILURES) {
            throw new LeaseUnusableException(1);
        } else if (failure.isPresent()) {
            return ProcessResult.notStarted(batch.names(), "a second GPU failed under it; " + failure.get());
        }
        List<TestResult> results = run.resolution().results();
        boolean hung = run.process() != null
                && run.process().exit().timedOut()
                && run.resolution().suspects().isEmpty();
        consecutiveTimeouts =
                (results.stream().anyMatch(result -> result.outcome().isPass()) ? 0 : consecutiveTimeouts)
                        + (hung ? 1 : 0);
        gpuPeak = Math.max(
                gpuPeak,
                Optional.ofNullable(run.usage()).map(ProcessUsage::gpuMemory).orElse(0L));
        testSeconds += results.stream().mapToDouble(TestResult::seconds).sum();
        return run;
    }

    private void record(TestResult result, ProcessResult run) throws IOException {
        if (work.isMerged() && result.name().equals(work.batch().name())) {
            batchError = result;
            batchErrorProcess = run;
        } else if (!work.isMerged() && result.origin() == TestResult.Origin.UNREPORTED && hasSomeGpus()) {
            needsAllGpus = true;
        } else if (!work.isMerged() || result.outcome() != Outcome.NOT_RUN) {
            completed.add(result.name());
            causedBatchError |= result.outcome().isFailure()
                    && (result.outcome() != Outcome.FAILED || work.batch().isBatchError(result));
            report(partOf(result), result, run);
        } else {
            pending.add(result.name());
        }
    }

    private WorkItem partOf(TestResult result) {
        // Julia reports the sets within a listed entry.
        WorkItem part = parts.getOrDefault(
                result.name(), parts.get(result.name().replaceFirst("(?s)(#| \\(broken\\)$).*", "")));
        return part != null
                ? part
                : parts.getOrDefault(
                        TestUnit.parameterizedName(result.name()), work.parts().get(0));
    }
}
