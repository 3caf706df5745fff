package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Lane;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Runner;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/** One suite on one backend: lists its units, then deals them out to its lanes. */
final class SuiteRun {
    /** A tight limit on tests should not cut off a listing that starts an interpreter. */
    private static final Duration LEAST_LIST_LIMIT = Duration.ofMinutes(2);

    private final Suite suite;
    private final Backend backend;
    private final Runner runner;
    private final Shell shell;
    private final Journal journal;
    private final Queue<Unit> waiting = new ConcurrentLinkedQueue<>();

    SuiteRun(Suite suite, Backend backend, Path checkout, Shell shell, Journal journal) {
        this.suite = suite;
        this.backend = backend;
        this.runner = Runner.of(suite, backend, checkout);
        this.shell = shell;
        this.journal = journal;
    }

    String backend() {
        return backend.name();
    }

    void list(List<String> patterns) throws IOException {
        List<String> listing = new ArrayList<>();
        Optional<String> command = runner.listCommand();
        if (command.isPresent()) {
            Duration limit = Duration.ofMillis(Math.max(suite.timeoutMillis(), LEAST_LIST_LIMIT.toMillis()));
            Shell.Ran ran =
                    shell.capture(new Shell.Task(command.get(), suite.dir(), env(), Map.of(), limit), listing::add);
            if (!ran.exit().ok()) {
                unlisted("the list command failed: " + ran.exit().describe(), ran.log(true));
                return;
            }
        }
        List<Unit> units;
        try {
            units = checked(runner.units(listing));
        } catch (IOException e) {
            unlisted(String.valueOf(e.getMessage()), null);
            return;
        }
        Selection chosen = Selection.of(units, patterns);
        waiting.addAll(chosen.units());
        journal.add(new Event.Listed(
                backend.name(), suite.name(), chosen.units(), chosen.matched(), chosen.leftOut(), null, null));
    }

    /** @param jobs the server's limit */
    void run(Hardware hardware, int jobs) throws IOException {
        if (waiting.isEmpty()) {
            return;
        }
        journal.enter(Phase.TEST, backend.name() + "/" + suite.name());
        int most = Math.min(waiting.size(), suite.jobs() > 0 ? Math.min(jobs, suite.jobs()) : jobs);
        List<Lane> lanes = Lane.share(hardware.cards(), suite, most);
        if (lanes.isEmpty()) {
            refuse("its gpus or gpu-memory is more than this server has (" + hardware.detail() + ")");
            return;
        }
        CompletableFuture<?>[] workers = lanes.stream()
                .map(lane -> CompletableFuture.runAsync(() -> drain(lane), task -> new Thread(task).start()))
                .toArray(CompletableFuture<?>[]::new);
        try {
            CompletableFuture.allOf(workers).join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }

    private void drain(Lane lane) {
        UnitRun run = new UnitRun(suite, backend.name(), runner, env(), lane, shell, journal);
        try {
            for (Unit unit = waiting.poll(); unit != null; unit = waiting.poll()) {
                run.run(unit);
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } finally {
            // When one lane breaks, the others start nothing more.
            waiting.clear();
        }
    }

    /** Results go by name, so of two tests with one name, one's failure could hide behind the other. */
    private static List<Unit> checked(List<Unit> units) throws IOException {
        Set<String> names = new HashSet<>();
        for (Unit unit : units) {
            for (String test : unit.tests()) {
                if (!names.add(test)) {
                    throw new IOException("the test '" + test + "' is listed twice");
                }
                if (test.indexOf('\0') >= 0) {
                    throw new IOException("the list holds NUL bytes; it must have one name a line");
                }
            }
        }
        return units;
    }

    private void unlisted(String problem, @Nullable Log log) throws IOException {
        journal.add(new Event.Listed(backend.name(), suite.name(), List.of(), List.of(), 0, problem, log));
    }

    private void refuse(String why) throws IOException {
        for (Unit unit : waiting) {
            for (String test : unit.tests()) {
                journal.add(new Event.Tested(
                        System.currentTimeMillis(),
                        backend.name(),
                        suite.name(),
                        test,
                        Outcome.NOT_RUN,
                        0,
                        0,
                        why,
                        null));
            }
        }
    }

    private Map<String, String> env() {
        Map<String, String> env = new HashMap<>(backend.env());
        env.putAll(suite.env());
        env.put("GPUFLEET_BACKEND", backend.name());
        return env;
    }
}
