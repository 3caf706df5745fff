package gpufleet.agent.execution;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.ForeignGpuUsage;
import gpufleet.agent.gpu.GpuHealth;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.host.CappedLog;
import gpufleet.agent.host.LogBudget;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.process.ProcessExecutor;
import gpufleet.agent.process.ProcessResult;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ProcessUsage;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.OutcomeResolver;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.SliceContents;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.RunningSlice;
import gpufleet.agent.schedule.Slice;
import gpufleet.agent.util.ExitStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Plays a test framework's process from a script. The real {@link OutcomeResolver} reads what it reports. */
final class ScriptedExecutor implements ProcessExecutor, GpuHealth {
    /** Each test that began, as its name and attempt. */
    final List<String> started = new CopyOnWriteArrayList<>();

    /** The tests that each process was given. */
    final List<String> processTests = new CopyOnWriteArrayList<>();

    /** By attempt, the most processes at once. */
    final Map<Integer, Integer> most = new ConcurrentSkipListMap<>();

    int pauseMillis;
    private final AtomicInteger active = new AtomicInteger();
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
        KILL_GPU,
        /** It passes, and leaves a setting on. */
        SET,
        NEEDS_SET,
        NEEDS_UNSET,
        SKIP_UNLESS_SET,
        /** It passes only with nothing beside it. */
        PORT_IF_SHARED,
        /** Its process dies before it begins. */
        CRASH_BEFORE
    }

    /** @param script by test, what it does on each attempt; the last serves for later ones */
    ScriptedExecutor(Map<String, List<Action>> script) {
        this.script = script;
    }

    /** @param units each is its tests, as {@code name=ACTION,ACTION} */
    static ScriptedExecutor of(String... units) {
        Map<String, List<Action>> script = new HashMap<>();
        Stream.of(units)
                .flatMap(unit -> Stream.of(unit.strip().split(" +")))
                .map(test -> test.split("="))
                .forEach(test -> script.put(
                        test[0],
                        Stream.of(test[1].split(",")).map(Action::valueOf).toList()));
        return new ScriptedExecutor(script);
    }

    static List<TestUnit> units(String... units) {
        return IntStream.range(0, units.length)
                .mapToObj(i -> new TestUnit(
                        "unit" + i,
                        Stream.of(units[i].strip().split(" +"))
                                .map(test -> test.split("=")[0])
                                .toList()))
                .toList();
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
    public Optional<ProcessResult> run(RunningSlice running, Listener listener) throws IOException {
        most.merge(running.slice().orElseThrow().purpose().attempt(), active.incrementAndGet(), Math::max);
        ProcessResult result = run(
                running.close().orElseThrow(),
                running.lease().request(),
                Device.ids(running.lease().devices()));
        listener.finished(
                result.process().number(),
                result.resolution().results().stream()
                        .filter(each -> each.origin() == TestResult.Origin.TEST
                                && each.outcome().isPass())
                        .toList());
        LockSupport.parkNanos(pauseMillis * 1_000_000L);
        active.decrementAndGet();
        return Optional.of(result);
    }

    ProcessResult run(Slice slice, ResourceRequest lease, List<String> gpus) {
        SliceContents contents = slice.contents();
        int attempt = slice.purpose().attempt();
        processTests.add(String.join(" ", contents.tests()));
        List<TestResult> results = new ArrayList<>();
        Set<Action> seen = EnumSet.noneOf(Action.class);
        for (String test : contents.tests()) {
            started.add(test + attempt);
            Action action = seen.contains(Action.STICKY_ERROR) ? Action.STICKY_ERROR : action(test, attempt);
            seen.add(action);
            if (action == Action.CRASH_BEFORE) {
                return resolve(
                        slice,
                        new ExitStatus(139, false, Duration.ZERO),
                        ParsedOutput.of(results, List.of(), ParsedOutput.Completion.ABORTED),
                        seen);
            } else if (action == Action.CRASH || action == Action.HANG || action == Action.QUIT) {
                ExitStatus exit =
                        new ExitStatus(action == Action.CRASH ? 139 : 0, action == Action.HANG, Duration.ZERO);
                return resolve(
                        slice, exit, ParsedOutput.of(results, List.of(test), ParsedOutput.Completion.ABORTED), seen);
            } else if (action != Action.VANISH) {
                results.add(result(test, action, lease, gpus, seen.contains(Action.SET)));
            }
        }
        int status = seen.contains(Action.BAD_EXIT)
                ? 3
                : results.stream().anyMatch(result -> result.outcome().isFailure()) ? 1 : 0;
        return resolve(
                slice,
                new ExitStatus(status, false, Duration.ZERO),
                new ParsedOutput(results, List.of(), ParsedOutput.Completion.FINISHED, status != 3, null),
                seen);
    }

    private TestResult result(String test, Action action, ResourceRequest lease, List<String> gpus, boolean set) {
        if (action == Action.KILL_GPU && gpus.contains("GPU-0")) {
            failedGpus.add("GPU-0");
        }
        return switch (action) {
            case SKIP -> new TestResult(test, Outcome.SKIPPED, 0, "");
            case FAIL -> new TestResult(test, Outcome.FAILED, 0, "wrong sum");
            case STICKY_ERROR -> new TestResult(test, Outcome.FAILED, 0, "an illegal memory access was encountered");
            case OOM_IF_SHARED ->
                lease.memory() > 0
                        ? new TestResult(test, Outcome.FAILED, 0, "CUDA out of memory")
                        : new TestResult(test, Outcome.PASSED, 0, "");
            case NEEDS_SET, NEEDS_UNSET ->
                new TestResult(test, set == (action == Action.NEEDS_SET) ? Outcome.PASSED : Outcome.FAILED, 0, "");
            case SKIP_UNLESS_SET -> new TestResult(test, set ? Outcome.PASSED : Outcome.SKIPPED, 0, "");
            case PORT_IF_SHARED ->
                lease.exclusive()
                        ? new TestResult(test, Outcome.PASSED, 0, "")
                        : new TestResult(test, Outcome.FAILED, 0, "[Errno 98] Address already in use");
            default -> new TestResult(test, Outcome.PASSED, action == Action.SLOW_PASS ? 100 : 0, "");
        };
    }

    private ProcessResult resolve(Slice slice, ExitStatus exit, ParsedOutput output, Set<Action> seen) {
        String sanitizer = seen.contains(Action.SANITIZER_ERROR) ? "ERROR SUMMARY: 1 error" : null;
        RecipeShell.Finished process = new RecipeShell.Finished(
                exit, processes.incrementAndGet(), new CappedLog(Path.of("never-written"), new LogBudget()));
        return new ProcessResult(
                slice,
                OutcomeResolver.resolve(RunnerKind.GTEST.traits(), slice.contents(), exit, output, sanitizer),
                process,
                new ProcessUsage(process.number(), 0, 0, List.of(), null, null, null, null, null),
                Set.of());
    }
}
