package gpufleet.agent.discovery;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.host.ProcessMeter;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent.Log;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.support.CoverageData;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.Hashes;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Lists a suite's tests.
 *
 * @param state the checkout's folder for what gpufleet remembers
 */
public record TestDiscovery(Path checkout, Path state, RecipeShell shell) {
    /** A tight limit on tests should not cut off a listing that starts an interpreter. */
    private static final Duration MIN_TIMEOUT = Duration.ofMinutes(5);

    private static final ExitStatus NO_COMMAND = new ExitStatus(0, false, Duration.ZERO);

    /** Below this, starting beside the listing gains too little to be worth a start that may be wasted. */
    private static final double SLOW_START_SECONDS = 1;

    /** The last run's list, if the suite starts slowly and its processes can wait until today's list confirms it. */
    public Optional<ListedSuite> cached(SuiteTarget target) throws IOException {
        SuiteTimings timings = target.timings();
        // Listing may open a GPU, which in exclusive mode would shut the tests out.
        if (timings == null
                || timings.startup() < SLOW_START_SECONDS
                || target.inventory().devices().stream().anyMatch(Device::exclusive)
                || !Files.isRegularFile(cacheFile(target))) {
            return Optional.empty();
        }
        Runner runner = Runners.of(
                target.suite(),
                target.backend(),
                checkout,
                target.job().filter().overridesOrNone());
        try (TempDirectory tmp = shell.newTempDir()) {
            Optional<Path> file = runner.cacheableListing(tmp.path());
            if (file.isEmpty()) {
                return Optional.empty();
            }
            Files.copy(cacheFile(target), file.get());
            ListedSuite listed = parse(target, runner, new Runner.Listing(List.of(), NO_COMMAND, tmp.path()), null);
            return Optional.of(listed).filter(suite -> suite.problem() == null && runner.supportsBatching());
        }
    }

    public ListedSuite list(SuiteTarget target) throws IOException {
        Runner runner = Runners.of(
                target.suite(),
                target.backend(),
                checkout,
                target.job().filter().overridesOrNone());
        ListingOutput output = new ListingOutput();
        try (TempDirectory tmp = shell.newTempDir()) {
            Optional<String> command = runner.listCommand(tmp.path());
            Duration limit = Duration.ofMillis(Math.max(target.suite().timeoutMillis(), MIN_TIMEOUT.toMillis()));
            String gpus = target.confineTo(target.inventory().devices());
            RecipeShell.Finished ran = command.isEmpty()
                    ? null
                    : shell.capture(
                            new RecipeShell.Task(
                                    command.get(),
                                    target.suite().dir(),
                                    target.env(),
                                    gpus,
                                    limit,
                                    () -> 0,
                                    new ProcessMeter()),
                            tmp,
                            output);
            ListedSuite listed = parse(
                    target,
                    runner,
                    new Runner.Listing(output.lines(), ran == null ? NO_COMMAND : ran.exit(), tmp.path()),
                    ran);
            // Listing imports every test's module, as a plain run would.
            new CoverageData(target.key()).keep(tmp.path());
            if (listed.listing().hasRemaining()) {
                Files.write(cacheFile(target), listed.listing().array());
            }
            return listed;
        } catch (IOException | IllegalStateException e) {
            if (!output.overflowed()) {
                throw e;
            }
            return failed(target, runner, ListingOutput.tooLong(), null);
        }
    }

    private ListedSuite parse(
            SuiteTarget target, Runner runner, Runner.Listing listing, RecipeShell.@Nullable Finished ran)
            throws IOException {
        TestExpectations expectations = new TestExpectations(target);
        List<TestUnit> units = new ArrayList<>();
        try {
            for (TestUnit unit : runner.units(listing)) {
                units.addAll(
                        target.job().goal() == Job.Goal.LIST && unit.tests().isEmpty()
                                ? runner.preview(unit)
                                : List.of(unit));
            }
            expectations.load(checkout, new SortedNames(units.stream().flatMap(unit -> unit.tests().stream())));
            runner.disable(expectations.disabledGlobs());
            ListingOutput.validate(units);
            if (target.needsOneProcess() && runner.supportsBatching() && units.size() > 1) {
                units = List.of(new TestUnit(
                        target.suite().name(),
                        units.stream().flatMap(unit -> unit.tests().stream()).toList()));
            }
        } catch (IOException e) {
            return failed(target, runner, String.valueOf(e.getMessage()), ran == null ? null : ran.log(true));
        }
        Optional<Path> file = runner.cacheableListing(listing.tempDir());
        return new ListedSuite(
                target,
                runner,
                expectations,
                units,
                null,
                null,
                ByteBuffer.wrap(file.isEmpty() ? new byte[0] : Files.readAllBytes(file.get())),
                listing.exit().seconds());
    }

    private static ListedSuite failed(SuiteTarget target, Runner runner, String problem, @Nullable Log log) {
        return new ListedSuite(
                target, runner, new TestExpectations(target), List.of(), problem, log, ByteBuffer.allocate(0), 0);
    }

    private Path cacheFile(SuiteTarget target) {
        return state.resolve("list-" + Json.FORMAT + "-" + Long.toHexString(Hashes.of(target.key(), 0)));
    }
}
