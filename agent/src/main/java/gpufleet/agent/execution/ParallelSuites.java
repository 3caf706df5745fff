package gpufleet.agent.execution;

import gpufleet.agent.artifacts.ArtifactCollector;
import gpufleet.agent.artifacts.CoverageCombiner;
import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.ListingBarrier;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.evidence.KernelLog;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.Journal;
import gpufleet.agent.job.OrderReader;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.util.Tasks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;

/** Runs a job's suites side by side, each as soon as those that it comes after have ended. */
public final class ParallelSuites {
    private final Path checkout;
    private final JobPaths paths;
    private final RecipeShell shell;
    private final Dispatcher dispatcher;
    private final GpuMonitor monitor;
    private final ListingBarrier barrier;
    private final Journal journal;
    private final FailFast failFast;
    private final WorkerNumbers workers = new WorkerNumbers();
    private final Map<List<String>, FutureTask<Boolean>> tasks = new LinkedHashMap<>();

    /** Artifacts are told apart only by when they were written, so suites that have them take turns. */
    private final Object artifactsLock = new Object();

    private volatile boolean broken;

    public ParallelSuites(
            Path checkout,
            JobPaths paths,
            RecipeShell shell,
            Dispatcher dispatcher,
            GpuMonitor monitor,
            ListingBarrier barrier,
            Journal journal) {
        this.checkout = checkout;
        this.paths = paths;
        this.shell = shell;
        this.dispatcher = dispatcher;
        this.monitor = monitor;
        this.barrier = barrier;
        this.journal = journal;
        this.failFast = new FailFast(paths.job().resolve(JobFiles.FAIL_FAST));
    }

    /** @param presumed the keys of those that were selected from a cached list, and may start before the barrier opens */
    public void run(List<SelectedSuite> suites, Set<String> presumed) throws IOException {
        WorkExchange exchange =
                new WorkExchange(new OrderReader(paths.orders()), dispatcher, journal.masker(), journal);
        List<PendingWork> shared = new ArrayList<>();
        for (SelectedSuite selected : suites) {
            SuiteTarget target = selected.listed().target();
            PendingWork pending = new PendingWork(target, dispatcher, selected.work());
            if (selected.isShard()) {
                exchange.share(selected, pending);
                shared.add(pending);
            }
            tasks.put(List.of(target.suite().name(), target.backend().name()), new FutureTask<>(() -> {
                awaitPrerequisites(target);
                run(selected, pending, presumed.contains(target.key()));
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
        }
    }

    private boolean exchange(WorkExchange exchange, List<PendingWork> shared) throws IOException {
        try {
            barrier.await();
            exchange.run(() -> {
                shell.checkNotStopped();
                return broken || failFast.isTriggered();
            });
            return true;
        } finally {
            shared.forEach(PendingWork::end);
        }
    }

    private void awaitPrerequisites(SuiteTarget target) throws IOException {
        for (Map.Entry<List<String>, FutureTask<Boolean>> other : tasks.entrySet()) {
            if (target.suite().packing().after().contains(other.getKey().get(0))) {
                Tasks.await(other.getValue());
            }
        }
    }

    private void run(SelectedSuite selected, PendingWork pending, boolean presumed) throws IOException {
        BooleanSupplier moreWork = () -> selected.isShard() && pending.awaitWork();
        if (!(selected.isShard() ? moreWork.getAsBoolean() : !pending.isEmpty()) || failFast.isTriggeredHere()) {
            return;
        } else if (!presumed) {
            barrier.await();
        }
        ListedSuite listed = selected.listed();
        SuiteTarget target = listed.target();
        CpuFallbackDetector fallbackDetector = new CpuFallbackDetector(target.timings());
        SharingAdvice advice = new SharingAdvice(target);
        BiConsumer<WorkItem, ProcessUsage> usages = fallbackDetector::add;
        ProcessExecutor executor = new ShellExecutor(
                listed,
                shell,
                monitor,
                barrier,
                usages.andThen((work, usage) -> advice.add(usage)),
                workers,
                new KernelLog(shell, target.inventory().devices()),
                journal);
        SuiteContext context =
                new SuiteContext(listed, executor, new ResultRecorder(listed, journal), monitor, journal);
        ArtifactCollector artifacts = new ArtifactCollector(target, checkout, shell, journal);
        CoverageCombiner coverage = new CoverageCombiner(listed, shell, journal);
        boolean failedFast;
        do {
            failedFast = runPending(context, pending, artifacts);
        } while (!failFast.isTriggered() && moreWork.getAsBoolean());
        synchronized (artifactsLock(target)) {
            // The project's own reports are written now, and may be among its artifacts.
            artifacts.watch();
            if (coverage.run()) {
                artifacts.collect(1, false);
            }
        }
        Optional<String> saving = advice.text(selected.work().size());
        if (saving.isPresent()) {
            journal.notice(saving.get());
        }
        fallbackDetector.report(
                target.key(),
                !target.job().filter().isNarrowing() && !target.job().isFailover() && !failedFast,
                journal);
    }

    private Object artifactsLock(SuiteTarget target) {
        return target.suite().policy().artifacts().isEmpty() ? target : artifactsLock;
    }

    /** Returns whether the job is to fail fast. */
    private boolean runPending(SuiteContext context, PendingWork pending, ArtifactCollector artifacts)
            throws IOException {
        SuiteTarget target = context.listed().target();
        synchronized (artifactsLock(target)) {
            if (failFast.isTriggeredHere()) {
                return true;
            }
            journal.enter(JournalEvent.Phase.TEST, target.key());
            artifacts.watch();
            return new AttemptLoop(context, dispatcher::run, barrier, failFast, artifacts::collect).run(pending);
        }
    }
}
