package gpufleet.agent.execution;

import gpufleet.agent.artifacts.ArtifactCollector;
import gpufleet.agent.artifacts.CoverageCombiner;
import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.evidence.KernelLog;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.Journal;
import gpufleet.agent.job.OrderReader;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.process.CudaCheck;
import gpufleet.agent.process.ShellExecutor;
import gpufleet.agent.process.WorkerNumbers;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.schedule.SanitizeBudget;
import gpufleet.agent.util.Tasks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Lists a job's suites and runs them in parallel. Each starts as soon as the suites in its {@code after} key have
 * ended.
 */
public final class ParallelSuites {
    private final Path checkout;
    private final JobPaths paths;
    private final RecipeShell shell;
    private final Dispatcher dispatcher;
    private final GpuMonitor monitor;
    private final Journal journal;
    private final TestDiscovery discovery;
    private final FailFast failFast;
    private final CudaCheck cudaCheck;
    private final AtomicInteger diagnoses = new AtomicInteger();
    private final WorkerNumbers workers = new WorkerNumbers();
    private final Map<List<String>, FutureTask<Boolean>> tasks = new LinkedHashMap<>();

    /**
     * Suites that have artifacts run one at a time, since a file is attributed to a suite only by when it was written.
     */
    private final Object artifactsLock = new Object();

    private volatile boolean broken;
    private @Nullable SanitizeBudget budget;

    /** @param watching whether the collector began to watch for artifacts before the suite's first process */
    private record Prepared(SuiteRun run, ShardQueue queue, ArtifactCollector artifacts, boolean watching) {}

    public ParallelSuites(
            Path checkout,
            JobPaths paths,
            RecipeShell shell,
            Dispatcher dispatcher,
            GpuMonitor monitor,
            Journal journal) {
        this.checkout = checkout;
        this.paths = paths;
        this.shell = shell;
        this.dispatcher = dispatcher;
        this.monitor = monitor;
        this.journal = journal;
        this.discovery = new TestDiscovery(checkout, shell);
        this.cudaCheck = new CudaCheck(shell);
        this.failFast = new FailFast(paths.job().resolve(JobFiles.FAIL_FAST));
    }

    /** All suites are listed before any test runs, so that the controller knows how much is to come. */
    public void run(List<SuiteTarget> targets) throws IOException {
        List<Prepared> suites = new ArrayList<>();
        budget = targets.isEmpty()
                ? null
                : SanitizeBudget.of(targets.get(0).job().mode().sanitize());
        try {
            for (SuiteTarget target : targets) {
                prepare(target, targets, suites);
            }
            List<SelectedSuite> selected = SelectedSuite.of(list(suites));
            for (SelectedSuite suite : selected) {
                suite.announce(journal);
            }
            for (int i = 0; i < suites.size(); i++) {
                suites.get(i).run().begin(selected.get(i));
            }
            runAll(suites, selected);
            cudaCheck.finish();
        } finally {
            suites.forEach(suite -> suite.run().dismissWorkers());
        }
    }

    private void prepare(SuiteTarget target, List<SuiteTarget> all, List<Prepared> suites) throws IOException {
        Runner runner = target.newRunner(checkout);
        cudaCheck.prepare(target);
        KernelLog kernel = new KernelLog(shell, target.inventory().devices());
        SuiteRun run = new SuiteRun(
                target,
                runner,
                new ShellExecutor(target, runner, shell, monitor, workers, kernel, cudaCheck, journal),
                listing -> discovery.read(target, runner, listing),
                new SuiteRun.Services(dispatcher, monitor, failFast, journal, diagnoses, budget));
        // A worker that starts early holds GPUs, so it must not start for a suite that has to wait for another.
        boolean waits = !target.suite().packing().after().isEmpty()
                || (hasArtifacts(target)
                        && all.stream().filter(ParallelSuites::hasArtifacts).count() > 1);
        ArtifactCollector artifacts =
                new ArtifactCollector(target, target.suite().policy().artifacts(), shell, journal);
        boolean startsEarly = !waits && runner.hasWorkers();
        suites.add(new Prepared(run, new ShardQueue(run, dispatcher), artifacts, startsEarly));
        if (startsEarly) {
            artifacts.watch();
            monitor.start();
            run.startWorkers(Math.max(1, target.job().machine().concurrency() - (all.size() - 1)));
        }
    }

    private List<ListedSuite> list(List<Prepared> suites) throws IOException {
        List<ListedSuite> lists = new ArrayList<>();
        boolean listedApart = false;
        for (Prepared suite : suites) {
            SuiteRun run = suite.run();
            Optional<ListedSuite> written = run.awaitList().filter(list -> list.problem() == null);
            if (written.isEmpty() && run.awaitList().isPresent()) {
                // The list command then fails in the same way, and its log gives the reason.
                run.dismissWorkers();
            }
            listedApart |= written.isEmpty();
            lists.add(written.isPresent() ? written.get() : discovery.list(run.target(), run.runner()));
        }
        if (listedApart) {
            monitor.refresh();
        }
        return lists;
    }

    private void runAll(List<Prepared> suites, List<SelectedSuite> selected) throws IOException {
        SliceExchange exchange =
                new SliceExchange(new OrderReader(paths.orders()), dispatcher, journal.masker(), journal);
        List<ShardQueue> shared = new ArrayList<>();
        for (int i = 0; i < suites.size(); i++) {
            Prepared suite = suites.get(i);
            SelectedSuite selection = selected.get(i);
            SuiteTarget target = suite.run().target();
            if (selection.isShard()) {
                exchange.share(selection, suite.queue());
                shared.add(suite.queue());
            }
            tasks.put(List.of(target.suite().name(), target.backend().name()), new FutureTask<>(() -> {
                awaitPrerequisites(target);
                run(suite, selection);
                return true;
            }));
        }
        List<FutureTask<Boolean>> all = new ArrayList<>(tasks.values());
        if (!shared.isEmpty()) {
            all.add(new FutureTask<>(() -> exchange(exchange, shared)));
        }
        Tasks.forEach(all, this::complete);
    }

    private void complete(FutureTask<Boolean> task) throws IOException {
        boolean succeeded = false;
        try {
            task.run();
            succeeded = Tasks.await(task);
        } finally {
            broken = broken || !succeeded;
            if (broken && budget != null) {
                budget.stopWaitingForSuites();
            }
        }
    }

    private boolean exchange(SliceExchange exchange, List<ShardQueue> shared) throws IOException {
        try {
            exchange.run(() -> {
                shell.checkNotStopped();
                return broken || failFast.isTriggered();
            });
            return true;
        } finally {
            shared.forEach(ShardQueue::end);
        }
    }

    private void awaitPrerequisites(SuiteTarget target) throws IOException {
        for (Map.Entry<List<String>, FutureTask<Boolean>> other : tasks.entrySet()) {
            if (target.suite().packing().after().contains(other.getKey().get(0))) {
                Tasks.await(other.getValue());
            }
        }
    }

    private void run(Prepared suite, SelectedSuite selected) throws IOException {
        if (suite.queue().isEmpty()) {
            suite.run().dismissWorkers();
        }
        if (!(selected.isShard() ? suite.queue().awaitSlices() : !suite.queue().isEmpty())
                || failFast.isTriggeredHere()) {
            return;
        }
        runRounds(suite, suite.watching());
        while (selected.isShard() && !failFast.isTriggered() && suite.queue().awaitSlices()) {
            runRounds(suite, false);
        }
        synchronized (artifactsLock(suite.run().target())) {
            // Combining coverage writes the project's own reports, which may be among its artifacts.
            suite.artifacts().watch();
            if (new CoverageCombiner(selected.listed(), shell, journal).run()) {
                suite.artifacts().collect(1, false);
            }
        }
        suite.run().report();
    }

    private void runRounds(Prepared suite, boolean watching) throws IOException {
        SuiteTarget target = suite.run().target();
        synchronized (artifactsLock(target)) {
            if (failFast.isTriggeredHere()) {
                return;
            }
            journal.enter(JournalEvent.Phase.TEST, target.key());
            if (!watching) {
                suite.artifacts().watch();
            }
            suite.queue().setInFirstRound(true);
            suite.run().runFirstRound(suite.artifacts()::collect);
            suite.queue().setInFirstRound(false);
            suite.run().runLaterRounds(suite.artifacts()::collect);
        }
    }

    private Object artifactsLock(SuiteTarget target) {
        return hasArtifacts(target) ? artifactsLock : target;
    }

    private static boolean hasArtifacts(SuiteTarget target) {
        return !target.suite().policy().artifacts().isEmpty();
    }
}
