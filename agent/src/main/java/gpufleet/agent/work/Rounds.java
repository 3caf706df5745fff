package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.protocol.Costs;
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
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The order of a suite's attempts: all its work once, then retries of what failed, then repeats of what passed. */
final class Rounds {
    private final Job job;
    private final Suite suite;
    private final Track track;
    private final Ledger ledger;
    private final Rules rules;
    private final Journal journal;
    private final Floor floor;

    Rounds(Job job, Track track, Rules rules, Floor floor) {
        this.job = job;
        this.suite = track.suite();
        this.track = track;
        this.ledger = track.ledger();
        this.rules = rules;
        this.journal = track.journal();
        this.floor = floor;
    }

    /** The most units of the suite at once. */
    static int jobs(Job job, Suite suite) {
        int all = Dispatcher.jobs(job.machine());
        return suite.jobs() > 0 ? Math.min(all, suite.jobs()) : all;
    }

    /** Returns whether the job is to fail fast. */
    boolean run(List<Work> work, @Nullable Costs costs) throws IOException {
        Policy policy = suite.policy();
        int retries = policy.retries();
        int jobs = jobs(job, suite);
        // A process cannot be told to stop between two tests, so failing fast needs them small.
        boolean batch = track.runner().regroups()
                && suite.packing().batch()
                && !job.mode().failFast();
        boolean split = track.runner().regroups() && suite.divisible();
        Packer packer = new Packer(track.hardware(), jobs, batch, split);
        dispatch(packer.backlog(fitting(work), costs, suite.gpuMemory() == Suite.AUTO_MEMORY), 1, jobs, retries == 0);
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
            int attempt = pass;
            again(
                    ledger.where(e -> e.result().outcome().pass()
                            && e.attempt() < attempt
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
                            all ? List.of(whole.batch()) : track.runner().select(whole.batch(), names);
                    batches.forEach(batch -> work.add(
                            shared ? whole.with(batch) : whole.with(batch).alone()));
                });
        ledger.beginRound(tests);
        dispatch(new Backlog(work), attempt, jobs, last);
        ledger.endRound(attempt);
    }

    /** @param last whether a failure in this round is final */
    private void dispatch(Backlog backlog, int attempt, int jobs, boolean last) throws IOException {
        BooleanSupplier enough = () -> job.mode().failFast() && ((last && ledger.hasFailure()) || floor.toldToStop());
        floor.dispatcher().run(new Round(track, backlog, jobs, enough, (next, lease) -> {
            BatchRun run = new BatchRun(track, next, lease, attempt);
            List<Work> again = run.run();
            if (job.mode().failFast() && last && ledger.hasFailure()) {
                floor.stop();
            }
            return new Round.Done(again, run.testSeconds());
        }));
    }

    private List<Work> fitting(List<Work> work) throws IOException {
        Hardware hardware = track.hardware();
        Map<Demand, Boolean> fits = new HashMap<>();
        work.forEach(each -> fits.computeIfAbsent(each.demand(), demand -> hardware.lanes(demand, 1) > 0));
        String why = "its gpus or gpu-memory is more than this server has (" + hardware.detail() + ")";
        for (Work large :
                work.stream().filter(w -> !fits.getOrDefault(w.demand(), false)).toList()) {
            track.gate().pass();
            for (String test : large.batch().names()) {
                ledger.record(large, 1, new Result(test, Outcome.NOT_RUN, 0, why), List.of(), null, null);
            }
        }
        return work.stream().filter(w -> fits.getOrDefault(w.demand(), false)).toList();
    }
}
