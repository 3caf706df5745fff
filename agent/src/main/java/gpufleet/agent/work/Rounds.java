package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Slots;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Policy;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Result;
import gpufleet.agent.work.Ledger.Entry;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;

/** The order of a suite's attempts: all its work once, then retries of what failed, then repeats of what passed. */
final class Rounds {
    private final Job job;
    private final Suite suite;
    private final BatchRun.Context context;
    private final Ledger ledger;
    private final Rules rules;
    private final Journal journal;
    private final Hardware hardware;
    private final BooleanSupplier toldToStop;

    /** @param toldToStop whether another suite or server has failed fast */
    Rounds(
            Job job,
            Suite suite,
            BatchRun.Context context,
            Rules rules,
            Journal journal,
            Hardware hardware,
            BooleanSupplier toldToStop) {
        this.job = job;
        this.suite = suite;
        this.context = context;
        this.ledger = context.ledger();
        this.rules = rules;
        this.journal = journal;
        this.hardware = hardware;
        this.toldToStop = toldToStop;
    }

    /** Returns whether the job is to fail fast. */
    boolean run(List<Work> work) throws IOException {
        Policy policy = suite.policy();
        int retries = job.mode().repeat() > 1 ? 0 : policy.retries();
        int serverJobs = job.machine().jobs() > 0
                ? job.machine().jobs()
                : Runtime.getRuntime().availableProcessors();
        int jobs = suite.jobs() > 0 ? Math.min(serverJobs, suite.jobs()) : serverJobs;
        dispatch(fitting(work), 1, jobs, retries == 0, true);
        for (int retry = 1; retry <= retries; retry++) {
            List<Entry> failed = retryable(retry);
            if (!failed.isEmpty()) {
                // Failures often come of crowding, so each round halves the width and shares no card.
                again(failed, retry + 1, Math.max(1, jobs >> Math.min(retry, 16)), retry == retries, false);
            }
        }
        int newPasses = policy.newTests() == null ? 1 : policy.newTests().passes();
        for (int pass = 2; pass <= Math.max(job.mode().repeat(), newPasses) && !failedFast(); pass++) {
            boolean all = pass <= job.mode().repeat();
            again(
                    ledger.where(e -> e.result().outcome().pass()
                            && (all || rules.isNew(e.result().name()))),
                    pass,
                    jobs,
                    true,
                    true);
        }
        if (failedFast()) {
            journal.add(new Event.FailedFast(System.currentTimeMillis()));
        }
        return failedFast();
    }

    private boolean failedFast() {
        return job.mode().failFast()
                && !ledger.where(e -> e.result().outcome().failure()).isEmpty();
    }

    /** With the failures go the tests that they kept from running, such as those behind a fixture. */
    private List<Entry> retryable(int retry) throws IOException {
        List<Entry> failed = ledger.where(e -> e.result().outcome().failure()
                && e.attempt() == retry
                && e.isTest()
                && !rules.isNew(e.result().name()));
        List<Integer> limits = suite.policy().retryLimits();
        int limit = limits.get(Math.min(retry, limits.size()) - 1);
        if (failed.size() >= limit) {
            journal.notice(suite.name() + ": " + failed.size() + " tests failed, so none is retried (retry-limit is "
                    + limit + ")");
            return List.of();
        }
        Set<String> units = failed.stream().map(entry -> entry.work().unit()).collect(Collectors.toSet());
        List<Entry> all = new ArrayList<>(failed);
        all.addAll(ledger.where(e -> e.result().outcome() == Outcome.NOT_RUN
                && e.isTest()
                && units.contains(e.work().unit())));
        return all;
    }

    private void again(List<Entry> tests, int attempt, int jobs, boolean last, boolean shared) throws IOException {
        List<Work> work = new ArrayList<>();
        tests.stream()
                .collect(Collectors.groupingBy(
                        Entry::work,
                        LinkedHashMap::new,
                        Collectors.mapping(e -> e.result().name(), Collectors.toList())))
                .forEach((whole, names) -> {
                    // Naming every test of an open batch could make too long a command.
                    boolean all = whole.batch().open()
                            ? job.mode().repeat() > 1
                            : names.equals(whole.batch().tests());
                    List<Batch> batches =
                            all ? List.of(whole.batch()) : context.runner().select(whole.batch(), names);
                    batches.forEach(batch -> work.add(whole.with(batch)));
                });
        ledger.beginRound(tests);
        dispatch(work, attempt, jobs, last, shared);
        ledger.endRound(attempt);
    }

    /** @param last whether a failure in this round is final */
    private void dispatch(List<Work> work, int attempt, int jobs, boolean last, boolean shared) {
        BooleanSupplier enough =
                () -> job.mode().failFast() && ((last && ledger.hasFailure()) || toldToStop.getAsBoolean());
        new Dispatcher(work, new Slots(hardware.cards(), suite.gpuMemory(), shared), enough)
                .run(jobs, (next, lease) -> new BatchRun(context, next, lease, attempt).run());
    }

    private List<Work> fitting(List<Work> work) throws IOException {
        Slots empty = new Slots(hardware.cards(), suite.gpuMemory(), true);
        String why = "its gpus or gpu-memory is more than this server has (" + hardware.detail() + ")";
        for (Work large : work.stream().filter(w -> !empty.couldFit(w.demand())).toList()) {
            for (String test : large.batch().names()) {
                ledger.record(large, 1, new Result(test, Outcome.NOT_RUN, 0, why), List.of(), null);
            }
        }
        return work.stream().filter(w -> empty.couldFit(w.demand())).toList();
    }
}
