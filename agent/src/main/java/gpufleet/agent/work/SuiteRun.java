package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.host.Meter;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Costs;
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
    private final Hardware hardware;
    private List<Unit> listed = List.of();
    private List<Unit> chosen = List.of();
    private List<Work> work = List.of();
    private @Nullable String problem;
    private @Nullable Log problemLog;

    SuiteRun(Job job, Suite suite, Backend backend, Hardware hardware, Path checkout, Shell shell, Journal journal) {
        this.job = job;
        this.suite = suite;
        this.backend = backend;
        this.hardware = hardware;
        this.checkout = checkout;
        this.shell = shell;
        this.journal = journal;
        this.runner = Runner.of(suite, backend, checkout);
        this.rules = new Rules(suite.policy(), backend.name(), job.established().get(suite.name()));
    }

    Suite suite() {
        return suite;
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
                            new Shell.Task(
                                    command.get(),
                                    suite.dir(),
                                    env(),
                                    Vendor.mask(hardware.devices()),
                                    limit,
                                    () -> 0,
                                    new Meter()),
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
        Selection selection = new Selection(job, suite, backend.name(), runner, listedAnywhere, rules::isDisabled);
        listed.forEach(selection::consider);
        chosen = selection.units();
        work = selection.work();
        journal.add(new Event.Listed(
                backend.name(),
                suite.name(),
                chosen,
                selection.matched(),
                selection.leftOut(),
                problem,
                problemLog,
                selection.whole(lanes())));
    }

    private int lanes() {
        Demand usual = new Demand(suite.gpus(), Math.max(0, suite.gpuMemory()), false, Set.of(), Duration.ZERO);
        return Math.max(1, hardware.lanes(usual, Rounds.jobs(job, suite)));
    }

    boolean isEmpty() {
        return chosen.isEmpty() && work.isEmpty();
    }

    /** Returns whether the job is to fail fast. */
    boolean run(Floor floor) throws IOException {
        journal.enter(Phase.TEST, Job.key(backend.name(), suite.name()));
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
                        null,
                        null));
            }
        }
        Artifacts artifacts = new Artifacts(
                checkout.resolve(suite.dir()).normalize(), suite.policy().artifacts());
        Ledger ledger = new Ledger(backend.name(), suite.name(), rules, journal);
        Costs costs = job.costs().get(Job.key(backend.name(), suite.name()));
        Sightings sightings = new Sightings(costs);
        Track track = new Track(
                backend.name(), suite, runner, hardware, shell, env(), ledger, journal, floor.watch(), sightings);
        boolean failedFast = new Rounds(job, track, rules, floor).run(work, costs);
        sightings.conclude(track.key(), !job.choice().narrows() && !job.inherits() && !failedFast, journal);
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
