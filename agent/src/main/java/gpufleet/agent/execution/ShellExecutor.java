package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.ListingBarrier;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.evidence.FailureEvidence;
import gpufleet.agent.evidence.KernelLog;
import gpufleet.agent.evidence.SlowTestWatch;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.monitor.ProcessGpuUsage;
import gpufleet.agent.pattern.TestPatterns;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.FailureOutputs;
import gpufleet.agent.runner.GpuOomDetector;
import gpufleet.agent.runner.OutcomeResolver;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.SanitizerDetector;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.runner.support.CoverageData;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.LongSupplier;
import java.util.stream.Stream;

/** Runs a batch in the recipe's shell, on its lease's GPUs, and resolves its outcomes. */
record ShellExecutor(
        ListedSuite listed,
        RecipeShell shell,
        GpuMonitor monitor,
        ListingBarrier barrier,
        BiConsumer<WorkItem, ProcessUsage> usages,
        WorkerNumbers workers,
        KernelLog kernel,
        EventSink journal)
        implements ProcessExecutor {
    @Override
    public ProcessResult run(WorkItem work, Batch batch, Lease lease, int attempt) throws IOException {
        SuiteTarget target = listed.target();
        int worker = workers.take();
        try {
            Map<String, String> env = target.env();
            // Python then loses no output when it dies, and says where it was.
            Stream.of("PYTHONUNBUFFERED", "PYTHONFAULTHANDLER").forEach(name -> env.putIfAbsent(name, "1"));
            env.put("GPUFLEET_TEST", batch.name());
            env.put("GPUFLEET_ATTEMPT", Integer.toString(attempt));
            env.put("GPUFLEET_WORKER", Integer.toString(worker));
            env.put(
                    "GPUFLEET_WORKERS",
                    Integer.toString(
                            target.needsOneProcess()
                                    ? 1
                                    : target.job().machine().concurrency(target.suite())));
            if (!lease.devices().isEmpty()
                    && lease.devices().size() < target.inventory().devices().size()) {
                env.put("GPUFLEET_GPU_SUBSET", "1");
            }
            return run(work, batch, lease, env, attempt == 1);
        } finally {
            workers.release(worker);
        }
    }

    private ProcessResult run(WorkItem work, Batch batch, Lease lease, Map<String, String> env, boolean isFirst)
            throws IOException {
        SuiteTarget target = listed.target();
        // A unit that asks for no GPU still stays within those that we may use.
        List<Device> devices = lease.devices().isEmpty() ? target.inventory().devices() : lease.devices();
        String mask = target.confineTo(devices);
        env.putAll(Vendor.containerVariables(devices));
        try (TempDirectory tmp = shell.newTempDir()) {
            Runner.Invocation invocation = listed.runner().invocation(batch, tmp.path(), Device.numbers(devices));
            SanitizerDetector sanitizer = new SanitizerDetector();
            GpuOomDetector memory = new GpuOomDetector();
            MetricChecker metrics = new MetricChecker(listed, journal, batch, lease);
            barrier.holdOrAwait(tmp.path());
            // The wait at the barrier does not count against its time limit.
            LongSupplier progress = () -> barrier.isPending() ? System.nanoTime() : invocation.progress();
            ProcessGpuUsage gpuUsage = monitor.begin(batch.name(), lease);
            FailureEvidence evidence = new FailureEvidence(shell, kernel, lease.devices());
            RecipeShell.Task task = new RecipeShell.Task(
                    invocation.command(),
                    target.suite().dir(),
                    env,
                    mask,
                    work.request().timeout(),
                    progress,
                    gpuUsage.meter,
                    watch(work, batch, invocation, evidence));
            RecipeShell.Finished process = shell.run(target.key() + " " + batch.name(), task, tmp, line -> {
                if (evidence.read(line)) {
                    sanitizer.read(line);
                    memory.read(line);
                    invocation.read(line);
                    metrics.read(line, invocation);
                    preview(work, batch, lease, isFirst ? invocation.takeFinished() : List.of());
                }
            });
            barrier.await();
            if (new CoverageData(target.key()).keep(tmp.path())) {
                // A job that is lost before it has combined the data must not pass without it.
                journal.add(new JournalEvent.Covered(
                        target.backend().name(), target.suite().name(), null, null));
            }
            ParsedOutput parsed = invocation.finish(process.exit());
            shell.appendToLog(process, FailureOutputs.in(tmp.path()));
            for (String notice : invocation.notices()) {
                journal.notice(target.key() + ": " + notice);
            }
            boolean isFailExit = target.suite().isFailExit(process.exit().status()) && !sanitizer.endedProcess();
            Resolution resolution = OutcomeResolver.resolve(
                    batch, process.exit(), isFailExit ? parsed : parsed.withExitUnexplained(), sanitizer.error());
            boolean passed = process.exit().ok()
                    && resolution.results().stream()
                            .allMatch(result -> result.outcome().isPass());
            monitor.end(gpuUsage, process.exit(), passed);
            Resolution measured = metrics.apply(
                    evidence.addTo(resolution, process, target.suite().dir()));
            ProcessUsage usage = gpuUsage.usage(process.number(), process.exit().seconds(), metrics.metrics());
            usages.accept(work, usage);
            return new ProcessResult(measured, process, usage, memory.seen());
        }
    }

    private SlowTestWatch watch(WorkItem work, Batch batch, Runner.Invocation invocation, FailureEvidence evidence) {
        return new SlowTestWatch(
                listed.target(),
                work.request().timeout(),
                () -> invocation.running().stream().findFirst().orElse(batch.name()),
                journal,
                processes -> evidence.collect(processes, monitor::usedMemory));
    }

    /** Shows how far a long process has got, and keeps that much if it is cancelled. */
    private void preview(WorkItem work, Batch batch, Lease lease, List<TestResult> finished) {
        if (finished.isEmpty()) {
            return;
        }
        try {
            TestPatterns only = new TestPatterns(batch.only());
            for (TestResult seen : finished) {
                TestResult result = listed.expectations().apply(work.unit(), seen, lease.gpus(), journal);
                if (batch.only().isEmpty() || only.matchesOrIsWithin(result.name())) {
                    journal.add(JournalEvent.Tested.provisional(
                            listed.target().backend().name(),
                            listed.target().suite().name(),
                            work.unit(),
                            result.name(),
                            result.outcome(),
                            result.seconds(),
                            result.message()));
                }
            }
        } catch (IOException e) {
            // The results are journalled again when the process ends, and the failure counts then.
        }
    }
}
