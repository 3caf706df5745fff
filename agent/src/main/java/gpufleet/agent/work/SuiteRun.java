package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Runner;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One suite on one backend: its listing, the choice from that, and its run. */
final class SuiteRun {
    /** A tight limit on tests should not cut off a listing that starts an interpreter. */
    private static final Duration LEAST_LIST_LIMIT = Duration.ofMinutes(5);

    private final Job job;
    private final Suite suite;
    private final Backend backend;
    private final Path checkout;
    private final Shell shell;
    private final Journal journal;
    private final Runner runner;
    private final Rules rules;
    private List<Unit> listed = List.of();
    private List<Unit> chosen = List.of();
    private List<Work> work = List.of();
    private @Nullable String problem;
    private @Nullable Log problemLog;

    SuiteRun(Job job, Suite suite, Backend backend, Path checkout, Shell shell, Journal journal) {
        this.job = job;
        this.suite = suite;
        this.backend = backend;
        this.checkout = checkout;
        this.shell = shell;
        this.journal = journal;
        this.runner = Runner.of(suite, backend, checkout);
        this.rules = new Rules(suite.policy(), backend.name(), job.established().get(suite.name()));
    }

    String backend() {
        return backend.name();
    }

    /** Returns the names that it found. */
    List<String> list() throws IOException {
        try (Scratch tmp = shell.scratch()) {
            List<String> lines = new ArrayList<>();
            Optional<String> command = runner.listCommand(tmp.path());
            Duration limit = Duration.ofMillis(Math.max(suite.timeoutMillis(), LEAST_LIST_LIMIT.toMillis()));
            Shell.Ran ran = command.isEmpty()
                    ? null
                    : shell.capture(
                            new Shell.Task(command.get(), suite.dir(), env(), Map.of(), limit, () -> 0),
                            tmp,
                            lines::add);
            try {

                Exit exit = ran == null ? new Exit(0, false, Duration.ZERO) : ran.exit();
                List<Unit> units = previewed(runner.units(new Runner.Listing(lines, exit, tmp.path())));
                rules.load(
                        checkout,
                        units.stream().flatMap(unit -> unit.tests().stream()).collect(Collectors.toSet()));
                listed = checked(units);
            } catch (IOException e) {
                problem = e.getMessage();
                problemLog = ran == null ? null : ran.log(true);
            }
        }
        return listed.stream().flatMap(unit -> unit.names().stream()).toList();
    }

    void choose(Set<String> listedAnywhere) throws IOException {
        Selection selection =
                new Selection(job.choice(), suite, backend.name(), runner, listedAnywhere, rules::isDisabled);
        listed.forEach(selection::consider);
        chosen = selection.units();
        work = selection.work();
        journal.add(new Event.Listed(
                backend.name(), suite.name(), chosen, selection.matched(), selection.leftOut(), problem, problemLog));
    }

    /** Returns whether the job is to fail fast. */
    boolean run(Hardware hardware, BooleanSupplier toldToStop) throws IOException {
        if (chosen.isEmpty() && work.isEmpty()) {
            return false;
        }
        journal.enter(Phase.TEST, backend.name() + "/" + suite.name());
        for (Unit unit : chosen) {
            for (String test : unit.names().stream().filter(rules::isDisabled).toList()) {
                journal.add(new Event.Tested(
                        System.currentTimeMillis(),
                        backend.name(),
                        suite.name(),
                        unit.name(),
                        test,
                        Outcome.SKIPPED,
                        0,
                        0,
                        Rules.DISABLED,
                        null));
            }
        }
        Artifacts artifacts = new Artifacts(
                checkout.resolve(suite.dir()).normalize(), suite.policy().artifacts());
        Ledger ledger = new Ledger(backend.name(), suite.name(), rules, journal);
        BatchRun.Context context = new BatchRun.Context(runner, shell, suite.dir(), env(), ledger);
        boolean failedFast = new Rounds(job, suite, context, rules, journal, hardware, toldToStop).run(work);
        artifacts.keep(backend.name(), suite.name(), shell, journal);
        return failedFast;
    }

    private List<Unit> previewed(List<Unit> units) throws IOException {
        List<Unit> shown = new ArrayList<>();
        for (Unit unit : units) {
            shown.addAll(job.goal() == Job.Goal.LIST && unit.tests().isEmpty() ? runner.preview(unit) : List.of(unit));
        }
        return shown;
    }

    /** Results go by name, so of two tests with one name, one's failure could hide behind the other. */
    private static List<Unit> checked(List<Unit> units) throws IOException {
        Set<String> names = new HashSet<>();
        for (Unit unit : units) {
            for (String test : unit.names()) {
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

    /** Python's hash seed also keeps the ids of tests made from a set the same from listing to running. */
    private Map<String, String> env() {
        String seed = Integer.toString(job.mode().seed());
        Map<String, String> env =
                new HashMap<>(Map.of("GPUFLEET_SEED", seed, "PYTHONHASHSEED", seed, "GTEST_RANDOM_SEED", seed));
        env.putAll(backend.env());
        env.putAll(suite.env());
        env.put("GPUFLEET_BACKEND", backend.name());
        return env;
    }
}
