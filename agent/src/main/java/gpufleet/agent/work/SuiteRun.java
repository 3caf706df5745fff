package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Device;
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
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One suite on one backend: its listing, the choice from that, and its run. */
final class SuiteRun {
    /** A tight limit on tests should not cut off a listing that starts an interpreter. */
    private static final Duration LEAST_LIST_LIMIT = Duration.ofMinutes(5);

    private static final Exit NO_COMMAND = new Exit(0, false, Duration.ZERO);

    /** Below this, starting beside the listing gains too little to be worth a start that may be wasted. */
    private static final double SLOW_START_SECONDS = 1;

    private final Site site;
    private final String key;
    private final @Nullable Costs costs;
    private final LastList lastList;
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
    private @Nullable Selection selection;
    private boolean presumed;
    private @Nullable String problem;
    private @Nullable Log problemLog;

    /** @param state the checkout's folder for what gpufleet remembers */
    record Site(Job job, Path checkout, Path state, Shell shell, Journal journal) {}

    SuiteRun(Site site, Suite suite, Backend backend, Hardware hardware) {
        this.site = site;
        this.job = site.job();
        this.suite = suite;
        this.backend = backend;
        this.hardware = hardware;
        this.checkout = site.checkout();
        this.shell = site.shell();
        this.journal = site.journal();
        this.key = Job.key(backend.name(), suite.name());
        this.costs = job.costs().get(key);
        this.lastList = new LastList(site.state(), key);
        this.runner = Runner.of(suite, backend, checkout);
        this.rules = new Rules(suite.policy(), backend.name(), job.established().get(suite.name()));
    }

    Suite suite() {
        return suite;
    }

    /** Takes the last run's list for today's, if the suite starts slowly and its processes can wait to be told so. */
    boolean presumeLastList() throws IOException {
        // Listing may open a card, which in exclusive mode would shut the tests out.
        if (costs == null
                || costs.startup() < SLOW_START_SECONDS
                || hardware.devices().stream().anyMatch(Device::exclusive)) {
            return false;
        }
        try (Scratch tmp = shell.scratch()) {
            Optional<Path> file = runner.holdableList(tmp.path());
            if (file.isPresent() && lastList.restore(file.get())) {
                read(new Runner.Listing(List.of(), NO_COMMAND, tmp.path()));
                presumed = problem == null && runner.regroups();
                problem = null;
            }
        }
        return presumed;
    }

    SuiteRun listedAfresh() throws IOException {
        SuiteRun today = new SuiteRun(site, suite, backend, hardware);
        today.list();
        return today;
    }

    boolean hasSameListAs(SuiteRun other) {
        return problem == null && lastList.sameAs(other.lastList);
    }

    void list() throws IOException {
        ListedLines lines = new ListedLines();
        try {
            list(lines);
        } catch (IOException | IllegalStateException e) {
            if (!lines.overflowed()) {
                throw e;
            }
            problem = ListedLines.tooLong();
        }
    }

    private void list(ListedLines lines) throws IOException {
        try (Scratch tmp = shell.scratch()) {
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
                            lines);
            read(new Runner.Listing(lines.lines(), ran == null ? NO_COMMAND : ran.exit(), tmp.path()));
            problemLog = problem == null || ran == null ? null : ran.log(true);
            Optional<Path> file = runner.holdableList(tmp.path());
            if (problem == null && file.isPresent()) {
                lastList.keep(file.get());
            }
        }
    }

    private void read(Runner.Listing listing) {
        listed = List.of();
        try {
            List<Unit> units = previewed(runner.units(listing));
            rules.load(
                    checkout,
                    units.stream().flatMap(unit -> unit.tests().stream()).collect(Collectors.toSet()));
            listed = ListedLines.checked(units);
        } catch (IOException e) {
            problem = e.getMessage();
        }
    }

    List<String> names() {
        return listed.stream().flatMap(unit -> unit.names().stream()).toList();
    }

    void choose(Set<String> listedAnywhere) {
        selection = new Selection(job, suite, backend.name(), runner, listedAnywhere, rules::isDisabled);
        listed.forEach(selection::consider);
    }

    /** Journals what was chosen, and the disabled tests among it. */
    void announce() throws IOException {
        Selection chosen = Objects.requireNonNull(selection);
        Event.Listed event = new Event.Listed(
                backend.name(),
                suite.name(),
                chosen.units(),
                chosen.matched(),
                chosen.leftOut(),
                problem,
                problemLog,
                chosen.whole(lanes()));
        journal.add(event);
        for (Unit unit : job.goal() == Job.Goal.TEST ? chosen.units() : List.<Unit>of()) {
            for (String test : unit.names().stream().filter(rules::isDisabled).toList()) {
                journal.add(Event.Tested.unrun(
                        System.currentTimeMillis(), event, unit.name(), test, Outcome.SKIPPED, Rules.DISABLED));
            }
        }
    }

    private int lanes() {
        Demand usual = new Demand(suite.gpus(), Math.max(0, suite.gpuMemory()), false, Set.of(), Duration.ZERO);
        return Math.max(1, hardware.lanes(usual, Rounds.jobs(job, suite)));
    }

    boolean isEmpty() {
        return Objects.requireNonNull(selection).work().isEmpty();
    }

    /** Returns whether the job is to fail fast. */
    boolean run(Floor floor) throws IOException {
        if (!presumed) {
            floor.gate().pass();
        }
        journal.enter(Phase.TEST, key);
        Artifacts artifacts = new Artifacts(
                checkout.resolve(suite.dir()).normalize(), suite.policy().artifacts());
        Ledger ledger = new Ledger(backend.name(), suite.name(), rules, journal);
        Sightings sightings = new Sightings(costs);
        Track track = new Track(
                job.machine().name(),
                backend.name(),
                suite,
                runner,
                hardware,
                shell,
                env(),
                ledger,
                journal,
                floor.watch(),
                floor.gate(),
                sightings);
        boolean failedFast = new Rounds(job, track, rules, floor)
                .run(Objects.requireNonNull(selection).work(), costs);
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
