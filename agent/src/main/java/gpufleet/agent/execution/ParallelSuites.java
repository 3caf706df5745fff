package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.ListingBarrier;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.util.Tasks;
import java.io.IOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;

/** Runs a job's suites side by side, each as soon as those that it comes after have ended. */
public record ParallelSuites(
        Path checkout,
        RecipeShell shell,
        Dispatcher dispatcher,
        GpuMonitor monitor,
        ListingBarrier barrier,
        EventSink journal) {

    /**
     * @param presumed the keys of those that were selected from a cached list, and may start before the barrier opens
     * @param failFastRequest the file by which the controller says that another server has failed fast
     */
    public void run(List<SelectedSuite> suites, Set<String> presumed, Path failFastRequest) throws IOException {
        FailFast failFast = new FailFast(failFastRequest);
        Map<List<String>, FutureTask<Boolean>> tasks = new LinkedHashMap<>();
        Object artifacts = new Object();
        WorkerNumbers workers = new WorkerNumbers();
        for (SelectedSuite selected : suites) {
            SuiteTarget target = selected.listed().target();
            tasks.put(List.of(target.suite().name(), target.backend().name()), new FutureTask<>(() -> {
                for (Map.Entry<List<String>, FutureTask<Boolean>> other : tasks.entrySet()) {
                    if (target.suite().packing().after().contains(other.getKey().get(0))) {
                        Tasks.await(other.getValue());
                    }
                }
                // Artifacts are told apart only by when they were written.
                synchronized (target.suite().policy().artifacts().isEmpty() ? target : artifacts) {
                    if (!selected.work().isEmpty() && !failFast.isTriggeredHere()) {
                        run(selected, presumed.contains(target.key()), failFast, workers);
                    }
                }
                return true;
            }));
        }
        Tasks.forEach(tasks.values(), task -> {
            task.run();
            Tasks.await(task);
        });
    }

    private void run(SelectedSuite selected, boolean presumed, FailFast failFast, WorkerNumbers workers)
            throws IOException {
        if (!presumed) {
            barrier.await();
        }
        ListedSuite listed = selected.listed();
        SuiteTarget target = listed.target();
        journal.enter(JournalEvent.Phase.TEST, target.key());
        CpuFallbackDetector fallbackDetector = new CpuFallbackDetector(target.timings());
        SharingAdvice advice = new SharingAdvice(target);
        BiConsumer<WorkItem, ProcessUsage> usages = fallbackDetector::add;
        ProcessExecutor executor = new ShellExecutor(
                listed, shell, monitor, barrier, usages.andThen((work, usage) -> advice.add(usage)), workers, journal);
        SuiteContext context =
                new SuiteContext(listed, executor, new ResultRecorder(listed, journal), monitor, journal);
        ArtifactCollector artifacts = new ArtifactCollector(target, checkout, shell, journal);
        boolean failedFast =
                new AttemptLoop(context, dispatcher::run, barrier, failFast, artifacts::collect).run(selected.work());
        Optional<String> saving = advice.text(selected.work().size());
        if (saving.isPresent()) {
            journal.notice(saving.get());
        }
        fallbackDetector.report(
                target.key(),
                !target.job().filter().isNarrowing() && !target.job().isFailover() && !failedFast,
                journal);
    }
}
