package gpufleet.agent.execution;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.ForeignGpuUsage;
import gpufleet.agent.gpu.GpuHealth;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.host.CappedLog;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.OutcomeResolver;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.util.ExitStatus;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;

/** Plays a test framework's process from a script. The real {@link OutcomeResolver} reads what it reports. */
final class ScriptedExecutor implements ProcessExecutor, GpuHealth {
    /** Each test that began, as its name and attempt. */
    final List<String> started = new CopyOnWriteArrayList<>();

    private final Map<String, List<Action>> script;
    private final Set<String> failedGpus = ConcurrentHashMap.newKeySet();
    private final AtomicInteger processes = new AtomicInteger();

    enum Action {
        PASS,
        SLOW_PASS,
        SKIP,
        FAIL,
        CRASH,
        HANG,
        /** It ends its process with status 0. */
        QUIT,
        /** It is never reported. */
        VANISH,
        /** It fails, and so does every later test of its process. */
        STICKY_ERROR,
        /** It passes, and a sanitizer reports an error when its process ends. */
        SANITIZER_ERROR,
        /** It passes, and its process ends with status 3. */
        BAD_EXIT,
        /** It passes only on a GPU of its own. */
        OOM_IF_SHARED,
        /** On GPU-0 it takes the GPU down, and reports a pass. */
        KILL_GPU
    }

    /** @param script by test, what it does on each attempt; the last serves for later ones */
    ScriptedExecutor(Map<String, List<Action>> script) {
        this.script = script;
    }

    Action action(String test, int attempt) {
        List<Action> actions = script.get(test);
        return actions.get(Math.min(attempt, actions.size()) - 1);
    }

    @Override
    public ForeignGpuUsage foreignUsage(Device device) {
        return new ForeignGpuUsage(0, List.of(), failedGpus.contains(device.id()) ? "it is lost" : null, 0);
    }

    @Override
    public ProcessResult run(WorkItem work, Batch batch, Lease lease, int attempt) {
        List<TestResult> results = new ArrayList<>();
        Set<Action> seen = EnumSet.noneOf(Action.class);
        for (String test : batch.tests()) {
            started.add(test + attempt);
            Action action = seen.contains(Action.STICKY_ERROR) ? Action.STICKY_ERROR : action(test, attempt);
            seen.add(action);
            if (action == Action.CRASH || action == Action.HANG || action == Action.QUIT) {
                ExitStatus exit =
                        new ExitStatus(action == Action.CRASH ? 139 : 0, action == Action.HANG, Duration.ZERO);
                return resolve(
                        batch, exit, ParsedOutput.of(results, List.of(test), ParsedOutput.Completion.ABORTED), seen);
            } else if (action != Action.VANISH) {
                results.add(result(test, action, lease));
            }
        }
        int status = seen.contains(Action.BAD_EXIT)
                ? 3
                : results.stream().anyMatch(result -> result.outcome().isFailure()) ? 1 : 0;
        return resolve(
                batch,
                new ExitStatus(status, false, Duration.ZERO),
                new ParsedOutput(results, List.of(), ParsedOutput.Completion.FINISHED, status != 3, null),
                seen);
    }

    private TestResult result(String test, Action action, Lease lease) {
        if (action == Action.KILL_GPU && Device.ids(lease.devices()).contains("GPU-0")) {
            failedGpus.add("GPU-0");
        }
        return switch (action) {
            case SKIP -> new TestResult(test, Outcome.SKIPPED, 0, "");
            case FAIL -> new TestResult(test, Outcome.FAILED, 0, "wrong sum");
            case STICKY_ERROR -> new TestResult(test, Outcome.FAILED, 0, "an illegal memory access was encountered");
            case OOM_IF_SHARED ->
                lease.request().memory() > 0
                        ? new TestResult(test, Outcome.FAILED, 0, "CUDA out of memory")
                        : new TestResult(test, Outcome.PASSED, 0, "");
            default -> new TestResult(test, Outcome.PASSED, action == Action.SLOW_PASS ? 100 : 0, "");
        };
    }

    private ProcessResult resolve(Batch batch, ExitStatus exit, ParsedOutput output, Set<Action> seen) {
        String sanitizer = seen.contains(Action.SANITIZER_ERROR) ? "ERROR SUMMARY: 1 error" : null;
        RecipeShell.Finished process =
                new RecipeShell.Finished(exit, processes.incrementAndGet(), new CappedLog(Path.of("never-written"), 1));
        return new ProcessResult(OutcomeResolver.resolve(batch, exit, output, sanitizer), process, null, false);
    }
}
