package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListingBarrier;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestExpectations;
import gpufleet.agent.execution.ResultRecorder.Entry;
import gpufleet.agent.execution.SplitCheck.Round;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.SuitePolicy;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.BatchPlanner;
import gpufleet.agent.schedule.DispatchRound;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.schedule.WorkQueue;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The order of a suite's attempts: all its work once, then retries of what failed, then repeats of what passed. */
final class AttemptLoop {
    private final Job job;
    private final Suite suite;
    private final SuiteContext context;
    private final ResultRecorder recorder;
    private final TestExpectations expectations;
    private final SuiteTarget target;
    private final RoundRunner dispatcher;
    private final ListingBarrier barrier;
    private final FailFast failFast;
    private final RoundListener listener;
    private final List<WorkItem> declared = new CopyOnWriteArrayList<>();

    interface RoundRunner {
        void run(DispatchRound round) throws IOException;
    }

    interface RoundListener {
        /** @param repeatPassed whether it only repeated tests that had passed, and none failed */
        void roundEnded(int attempt, boolean repeatPassed) throws IOException;
    }

    AttemptLoop(
            SuiteContext context,
            RoundRunner dispatcher,
            ListingBarrier barrier,
            FailFast failFast,
            RoundListener listener) {
        this.target = context.listed().target();
        this.job = target.job();
        this.suite = target.suite();
        this.context = context;
        this.recorder = context.recorder();
        this.expectations = context.listed().expectations();
        this.dispatcher = dispatcher;
        this.barrier = barrier;
        this.failFast = failFast;
        this.listener = listener;
    }

    /** Returns whether the job is to fail fast. */
    boolean run(PendingWork pending) throws IOException {
        SuitePolicy policy = suite.policy();
        int retries = policy.retries();
        int jobs = job.machine().concurrency(suite);
        // A process cannot be told to stop between two tests, so failing fast needs them small.
        boolean batch = context.runner().supportsBatching()
                && suite.packing().batch()
                && !job.mode().failFast();
        boolean split = context.runner().supportsBatching() && suite.isSplittable();
        BatchPlanner planner =
                new BatchPlanner(target.inventory(), context.runner().fillsAllSlots() ? 1 : jobs, batch, split);
        WorkQueue first = pending.beginRound(work -> {
            List<WorkItem> fitting = fitting(work);
            declared.addAll(fitting);
            return planner.queue(
                    fitting,
                    timings(),
                    suite.gpuMemory() == Suite.AUTO_MEMORY,
                    context.listed().seconds());
        });
        runRound(first, Round.FIRST, 1, jobs, retries == 0);
        pending.endRound();
        listener.roundEnded(1, false);
        for (int retry = 1; retry <= retries; retry++) {
            List<Entry> failed = retryable(retry);
            if (!failed.isEmpty()) {
                // Failures often come of contention, so each round halves the concurrency and shares no GPU.
                runAgain(failed, retry + 1, Math.max(1, jobs >> Math.min(retry, 16)), retry == retries, false);
            }
        }
        repeat(jobs);
        if (failedFast()) {
            failFast.trigger();
            context.journal().add(new JournalEvent.FailedFast(System.currentTimeMillis()));
        }
        return failedFast();
    }

    /** Runs tests again as often as the job asks of all, or the recipe of new ones. */
    private void repeat(int jobs) throws IOException {
        SuitePolicy policy = suite.policy();
        int newPasses = policy.newTests() == null ? 1 : policy.newTests().passes();
        for (int pass = 2; pass <= Math.max(job.mode().repeat(), newPasses) && !failedFast(); pass++) {
            boolean all = pass <= job.mode().repeat();
            int attempt = pass;
            runAgain(
                    recorder.where(e -> (e.result().outcome().isPass() || (all && failsAgainToCount(e)))
                            && e.attempt() < attempt
                            && (all
                                    || expectations.isNew(
                                            e.work().unit(), e.result().name()))),
                    pass,
                    jobs,
                    true,
                    true);
        }
    }

    private boolean failsAgainToCount(Entry entry) {
        return target.countsFailures()
                && entry.result().outcome().isFailure()
                && entry.isTest()
                && entry.after() == null;
    }

    private @Nullable SuiteTimings timings() {
        return context.runner().prefersOneProcessPerSlot()
                ? SuiteTimings.withEndlessStartup(target.timings())
                : target.timings();
    }

    private boolean failedFast() {
        return job.mode().failFast()
                && !recorder.where(e -> e.result().outcome().isFailure()).isEmpty();
    }

    /** With the failures go the tests that they kept from running, such as those behind a fixture. */
    private List<Entry> retryable(int retry) throws IOException {
        List<Entry> failed = recorder.where(e -> e.result().outcome().isFailure()
                && e.attempt() == retry
                && e.isTest()
                && e.after() == null
                && !expectations.isNew(e.work().unit(), e.result().name()));
        List<Integer> limits = suite.policy().retryLimits();
        int limit = limits.get(Math.min(retry, limits.size()) - 1);
        if (failed.size() >= limit) {
            context.journal()
                    .notice(suite.name() + ": " + failed.size() + " tests failed, so none is retried (retry-limit is "
                            + limit + ")");
            return List.of();
        }
        Set<String> units = failed.stream().map(entry -> entry.work().unit()).collect(Collectors.toSet());
        List<Entry> all = new ArrayList<>(failed);
        all.addAll(recorder.where(e -> e.result().outcome() == Outcome.NOT_RUN
                && e.isTest()
                && units.contains(e.work().unit())));
        return all;
    }

    private void runAgain(List<Entry> tests, int attempt, int jobs, boolean last, boolean isRepeat) throws IOException {
        List<WorkItem> work = new ArrayList<>();
        for (List<Entry> ofUnit : tests.stream()
                .collect(Collectors.groupingBy(entry -> entry.work().unit(), LinkedHashMap::new, Collectors.toList()))
                .values()) {
            workFor(ofUnit).forEach(again -> work.add(isRepeat ? again : again.withWholeGpus()));
        }
        recorder.beginRound(tests);
        runRound(new WorkQueue(work), isRepeat ? Round.REPEAT : Round.RETRY, attempt, jobs, last);
        recorder.endRound(attempt);
        listener.roundEnded(attempt, isRepeat && !recorder.hasFailure());
    }

    /** @param tests of one unit */
    private List<WorkItem> workFor(List<Entry> tests) {
        String unit = tests.get(0).work().unit();
        boolean whole = context.listed().mustStayWhole(unit) || recorder.needsWhole(unit);
        Map<Batch, WorkItem> work = new LinkedHashMap<>();
        tests.stream()
                .collect(Collectors.groupingBy(
                        Entry::work,
                        LinkedHashMap::new,
                        Collectors.mapping(e -> e.result().name(), Collectors.toList())))
                .forEach((first, names) -> {
                    // Naming every test of a dynamic batch could make too long a command.
                    boolean all = first.batch().isDynamic()
                            ? job.mode().repeat() > 1
                            : names.equals(first.batch().tests());
                    WorkItem from = whole ? first.whole() : first;
                    List<Batch> batches = all || whole
                            ? List.of(from.batch())
                            : context.runner().select(from.batch(), inOrder(from.batch(), names));
                    batches.forEach(batch -> work.putIfAbsent(batch, from.withBatch(batch)));
                });
        return List.copyOf(work.values());
    }

    private static List<String> inOrder(Batch batch, List<String> tests) {
        return tests.stream().sorted(Comparator.comparingInt(batch::indexOf)).toList();
    }

    /** @param last whether a failure in this round is final */
    private void runRound(WorkQueue queue, Round round, int attempt, int jobs, boolean last) throws IOException {
        SplitCheck check = new SplitCheck(
                context,
                round,
                declared,
                new OrderExperiments((work, sink) -> dispatch(
                        new WorkQueue(work),
                        jobs,
                        () -> false,
                        (next, lease) -> execute(new BatchExecutor(context, next, lease, attempt, sink)))));
        boolean stopsAtFailure = job.mode().failFast() && last;
        BooleanSupplier stopped =
                () -> (stopsAtFailure && recorder.hasFailure()) || (job.mode().failFast() && failFast.isTriggered());
        do {
            dispatch(
                    queue,
                    jobs,
                    () -> stopped.getAsBoolean() || (stopsAtFailure && check.holdsFailure()),
                    (next, lease) -> {
                        check.starting(next);
                        DispatchRound.WorkDone done = execute(new BatchExecutor(context, next, lease, attempt, check));
                        if (stopsAtFailure && recorder.hasFailure()) {
                            failFast.trigger();
                        }
                        return done;
                    });
            check.confirm();
        } while (!queue.isEmpty() && !stopped.getAsBoolean());
    }

    private void dispatch(WorkQueue queue, int jobs, BooleanSupplier stop, DispatchRound.Worker worker)
            throws IOException {
        dispatcher.run(new DispatchRound(target.key(), suite, target.inventory(), queue, jobs, stop, worker));
    }

    private static DispatchRound.WorkDone execute(BatchExecutor executor) throws IOException {
        return new DispatchRound.WorkDone(executor.run(), executor.testSeconds(), executor.gpuPeak());
    }

    private List<WorkItem> fitting(List<WorkItem> work) throws IOException {
        GpuInventory inventory = target.inventory();
        Map<ResourceRequest, Boolean> fits = new HashMap<>();
        work.forEach(each -> fits.computeIfAbsent(each.request(), request -> inventory.slots(request, 1) > 0));
        String why = "its gpus or gpu-memory is more than this server has (" + inventory.detail() + ")";
        for (WorkItem large : work.stream()
                .filter(w -> !fits.getOrDefault(w.request(), false))
                .toList()) {
            barrier.await();
            for (String test : large.batch().names()) {
                recorder.record(new TestAttempt(
                        large, large, 1, new TestResult(test, Outcome.NOT_RUN, 0, why), List.of(), null, null, null));
            }
        }
        return work.stream().filter(w -> fits.getOrDefault(w.request(), false)).toList();
    }
}
