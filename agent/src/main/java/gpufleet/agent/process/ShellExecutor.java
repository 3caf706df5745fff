package gpufleet.agent.process;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.evidence.FailureEvidence;
import gpufleet.agent.evidence.KernelLog;
import gpufleet.agent.evidence.SlowTestWatch;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.host.JobStoppedException;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.monitor.ProcessGpuUsage;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Overrides;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.runner.FailureOutputs;
import gpufleet.agent.runner.OutcomeResolver;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.SanitizerDetector;
import gpufleet.agent.runner.ShortageDetector;
import gpufleet.agent.runner.SliceContents;
import gpufleet.agent.runner.StableNames;
import gpufleet.agent.runner.WorkerProcess;
import gpufleet.agent.runner.support.CoverageData;
import gpufleet.agent.schedule.RunningSlice;
import gpufleet.agent.schedule.Slice;
import gpufleet.agent.util.ConfinedFiles;
import gpufleet.agent.util.LineSplitter;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Runs a slice in the recipe's shell, on its lease's GPUs, and resolves its outcomes. */
public record ShellExecutor(
        SuiteTarget target,
        Runner runner,
        RecipeShell shell,
        GpuMonitor monitor,
        WorkerNumbers workers,
        KernelLog kernel,
        CudaCheck cudaCheck,
        EventSink journal)
        implements ProcessExecutor {

    private static final int MAX_LINE_BYTES = 1 << 16;

    /** The readers of one process's output. */
    private record Readers(
            FailureEvidence evidence,
            SanitizerDetector sanitizer,
            SanitizerReach reach,
            GpuFaultEvidence gpuFaults,
            CudaCheckOutput checkOutput,
            ShortageDetector shortage,
            MetricChecker metrics,
            StableNames names) {
        void read(String line, Runner.Invocation invocation) {
            if (evidence.read(line)) {
                sanitizer.read(line);
                reach.read(line);
                gpuFaults.read(line);
                checkOutput.read(line, invocation::running);
                shortage.read(line);
                invocation.read(line);
                metrics.read(line, invocation);
            }
        }
    }

    @Override
    public Optional<ProcessResult> run(RunningSlice running, Listener listener) throws IOException {
        int worker = workers.take();
        Optional<ProcessResult> result;
        try (TempDirectory tmp = shell.newTempDir()) {
            result = run(running, listener, worker, tmp);
        } finally {
            workers.release(worker);
        }
        if (result.isPresent()) {
            monitor.confirm(running.lease(), running::letGo);
        }
        return result;
    }

    private Optional<ProcessResult> run(RunningSlice running, Listener listener, int workerNumber, TempDirectory tmp)
            throws IOException {
        Lease lease = running.lease();
        Slice first = running.isEarly() ? null : running.slice().orElseThrow();
        SliceContents contents = first == null ? null : first.contents();
        String name = contents == null ? target.suite().name() : contents.name();
        // A slice that asks for no GPU still stays within those that we may use.
        List<Device> devices = lease.devices().isEmpty() ? target.inventory().devices() : lease.devices();
        boolean lists = first == null && listener.claimListing();
        WorkerProcess worker = contents == null || running.state() != RunningSlice.State.FIXED
                ? runner.worker(contents, lists, tmp.path())
                : null;
        Runner.Invocation invocation = worker != null
                ? worker
                : runner.invocation(Objects.requireNonNull(contents), tmp.path(), Device.numbers(devices));
        Readers readers = readers(contents, lease, listener);
        int number = shell.logs().nextNumber();
        ProcessWatch watch = new ProcessWatch(
                running,
                invocation,
                worker,
                listener,
                new ProcessWatch.Details(
                        number,
                        readers.names(),
                        new SlowTestWatch(
                                target,
                                () -> invocation.running().stream().findFirst().orElse(name),
                                journal),
                        lists ? TestDiscovery.limit(target) : null,
                        processes -> readers.evidence().collect(processes, monitor::usedMemory)));
        ProcessGpuUsage gpuUsage = monitor.begin(name, lease);
        Overrides.Sanitizer tool = sanitizer(listener.overrides(), lease);
        RecipeShell.Task task = new RecipeShell.Task(
                tool == null
                        ? cudaCheck.script(target, tmp.path()) + invocation.command()
                        : SanitizerCommand.of(invocation.command(), tool, target, tmp.path()),
                target.suite().dir(),
                env(name, first == null ? 1 : first.purpose().attempt(), workerNumber, devices),
                target.confineTo(devices)
                        + listener.overrides().exports()
                        + monitor.watchForOpening(
                                gpuUsage, target.key(), target.backend().needs(), tmp.path()),
                lease.request().timeout(),
                watch::progress,
                gpuUsage.meter,
                watch,
                false);
        long start = System.nanoTime();
        try {
            RecipeShell.Finished process =
                    shell.run(number, target.key() + " " + name, task, tmp, line -> readers.read(line, invocation));
            watch.drain();
            return judge(running.close().orElse(null), process, invocation, readers, gpuUsage, tmp);
        } catch (JobStoppedException e) {
            watch.drain();
            ended(name, gpuUsage.usage(number, (System.nanoTime() - start) / 1e9, List.of()), true);
            throw e;
        }
    }

    private Readers readers(@Nullable SliceContents contents, Lease lease, Listener listener) throws IOException {
        return new Readers(
                new FailureEvidence(shell, kernel, lease.devices()),
                new SanitizerDetector(),
                new SanitizerReach(target, toolOfRun(lease)),
                new GpuFaultEvidence(List.of(shell.checkout(), shell.checkout().toRealPath())),
                new CudaCheckOutput(),
                new ShortageDetector(),
                new MetricChecker(target, journal, contents, lease),
                new StableNames(listener::isListed));
    }

    private Overrides.@Nullable Sanitizer toolOfRun(Lease lease) {
        boolean onNvidia = lease.devices().stream().anyMatch(device -> device.vendor() == Vendor.NVIDIA);
        return onNvidia ? target.job().filter().overridesOrNone().sanitizer() : null;
    }

    /** The sanitizer that we start for this process; null for none. */
    private Overrides.@Nullable Sanitizer sanitizer(Overrides own, Lease lease) {
        Overrides.Sanitizer tool = own.sanitizer() != null ? own.sanitizer() : toolOfRun(lease);
        return tool == null || SanitizerReach.ownTool(target).isPresent() ? null : tool;
    }

    /** Our own sanitizer's report is kept from the runner, which could take it for a test's output. */
    private void readSanitizerReport(RecipeShell.Finished process, Readers readers, TempDirectory tmp)
            throws IOException {
        Path report = SanitizerCommand.report(tmp.path());
        if (Files.exists(report)) {
            shell.logs().append(process, report);
            try (InputStream in = ConfinedFiles.open(report);
                    OutputStream lines = new LineSplitter(MAX_LINE_BYTES, line -> {
                        readers.sanitizer().read(line);
                        readers.gpuFaults().read(line);
                    })) {
                in.transferTo(lines);
            }
        }
    }

    private Map<String, String> env(String name, int attempt, int worker, List<Device> devices) {
        Map<String, String> env = target.env();
        // With these, Python loses no output when it crashes, and prints its stack.
        Stream.of("PYTHONUNBUFFERED", "PYTHONFAULTHANDLER").forEach(variable -> env.putIfAbsent(variable, "1"));
        env.put("GPUFLEET_TEST", name);
        env.put("GPUFLEET_ATTEMPT", Integer.toString(attempt));
        env.put("GPUFLEET_WORKER", Integer.toString(worker));
        env.put("GPUFLEET_WORKERS", Integer.toString(target.jobs(runner.isParallel())));
        if (devices.size() < target.inventory().devices().size()) {
            env.put("GPUFLEET_GPU_SUBSET", "1");
        }
        env.put(
                "GPUFLEET_GPU_VENDOR",
                (devices.isEmpty() ? Vendor.OF_THIS_MACHINE : devices.get(0).vendor()).name());
        env.putAll(Vendor.containerVariables(devices));
        return env;
    }

    private Optional<ProcessResult> judge(
            @Nullable Slice slice,
            RecipeShell.Finished process,
            Runner.Invocation invocation,
            Readers readers,
            ProcessGpuUsage gpuUsage,
            TempDirectory tmp)
            throws IOException {
        cudaCheck.note(readers.shortage().found());
        boolean hasCoverage = new CoverageData(target.key()).keep(tmp.path());
        if (slice == null) {
            monitor.end(gpuUsage, process.exit(), true);
            ended(
                    target.suite().name(),
                    gpuUsage.usage(process.number(), process.exit().seconds(), List.of()),
                    false);
            return Optional.empty();
        } else if (hasCoverage) {
            // Journal that coverage is due, so that a job which is lost before combining it cannot pass.
            journal.add(new JournalEvent.Covered(
                    target.backend().name(), target.suite().name(), null, null));
        }
        ParsedOutput parsed = readers.sanitizer().isMissing()
                ? ParsedOutput.refused(SanitizerDetector.MISSING)
                : readers.names().of(invocation.finish(process.exit()));
        if (!process.exit().ok() && target.suite().traits().mayShareGpuContext()) {
            parsed = readers.checkOutput().addTo(parsed);
        }
        readSanitizerReport(process, readers, tmp);
        shell.logs().append(process, FailureOutputs.in(tmp.path()));
        for (String notice : invocation.notices()) {
            journal.notice(target.key() + ": " + notice);
        }
        boolean isFailExit = target.suite().isFailExit(process.exit().status())
                && !readers.sanitizer().endedProcess();
        String error = readers.sanitizer().error();
        Resolution resolution = OutcomeResolver.resolve(
                target.suite().traits(),
                slice.contents(),
                process.exit(),
                isFailExit ? parsed : parsed.withExitUnexplained(),
                error != null ? error : CudaCheckOutput.hiddenFault(parsed, tmp.path()));
        boolean passed = process.exit().ok()
                && resolution.results().stream()
                        .allMatch(result -> result.outcome().isPass());
        monitor.end(gpuUsage, process.exit(), passed);
        Resolution explained =
                readers.evidence().addTo(resolution, process, target.suite().dir());
        Resolution measured = readers.metrics().apply(readers.gpuFaults().addTo(explained, error));
        ProcessUsage usage = gpuUsage.usage(
                process.number(), process.exit().seconds(), readers.metrics().metrics());
        return Optional.of(new ProcessResult(
                slice,
                readers.reach().apply(measured, tmp.path()),
                process,
                usage,
                readers.shortage().found()));
    }

    private void ended(String name, ProcessUsage usage, boolean stopped) throws IOException {
        journal.add(new JournalEvent.ProcessEnded(
                target.backend().name(), target.suite().name(), name, usage, stopped));
    }
}
