package gpufleet.agent.runner.pytest;

import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.support.EventFile;
import gpufleet.agent.runner.support.ListeningRunner;
import gpufleet.agent.runner.support.RunnerOptions;
import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;

/** pytest, one process a file, with a plug-in of ours that selects by node id and reports as it goes. */
public final class PytestRunner extends ListeningRunner {
    private static final String PLUGIN = "gpufleet_pytest";

    /** Projects keep parallel processes apart by these, as under xdist. */
    private static final String AS_XDIST_WORKER =
            "[ \"$GPUFLEET_WORKERS\" = 1 ] || export PYTEST_XDIST_WORKER=gw$GPUFLEET_WORKER PYTEST_XDIST_WORKER_COUNT=$GPUFLEET_WORKERS\n";

    private final RunnerOptions options;
    private Map<String, List<String>> testsByFile = Map.of();

    public PytestRunner(RunnerOptions options) {
        this.options = options;
    }

    /** With xdist the plug-in lists one unit, whose process runs many files at once by itself. */
    @Override
    public boolean supportsBatching() {
        return options.suite().ignoresUnitName() && !lists("pytest");
    }

    @Override
    public Optional<String> listCommand(Path tempDir) throws IOException {
        return Optional.of(install(tempDir) + options.wrappedToList(command(tempDir, "--collect-only")));
    }

    @Override
    public Optional<Path> cacheableListing(Path tempDir) {
        return Optional.of(EventFile.in(tempDir));
    }

    @Override
    public Invocation invocation(Batch batch, Path tempDir) throws IOException {
        return EventFile.invocation(
                (lists("pytest") ? "" : AS_XDIST_WORKER)
                        + install(tempDir)
                        + options.wrapped(command(tempDir, want(batch, tempDir))),
                tempDir);
    }

    /** A debugger needs the terminal, which xdist's workers lack. */
    @Override
    public String debugCommand(Batch batch, Path tempDir, List<String> gpuNumbers) throws IOException {
        return "export GPUFLEET_DEBUG=1\n" + install(tempDir)
                + options.wrapped(command(tempDir, want(batch, tempDir)) + " -s" + (lists("pytest") ? " -n0" : ""));
    }

    /** Returns the option that selects the batch's tests. */
    private String want(Batch batch, Path tempDir) throws IOException {
        EventFile.write(
                tempDir.resolve("gpufleet-listed"),
                batch.tests().stream()
                        .map(PytestRunner::file)
                        .distinct()
                        .flatMap(file -> testsByFile.getOrDefault(file, List.of()).stream())
                        .toList());
        return "--gpufleet-wanted=" + EventFile.writeWanted(tempDir, batch.tests());
    }

    /** The plug-in needs the whole list of a file, to tell a test that is not wanted from one that was not listed. */
    @Override
    public List<TestUnit> units(Listing listing) throws IOException {
        List<TestUnit> units = super.units(listing);
        testsByFile = units.stream()
                .flatMap(unit -> unit.tests().stream())
                .collect(Collectors.groupingBy(PytestRunner::file));
        return units;
    }

    private static String file(String test) {
        int end = test.indexOf("::");
        return end < 0 ? test : test.substring(0, end);
    }

    private String command(Path tempDir, String option) {
        return options.command(List.of(
                "-p", PLUGIN, "--gpufleet-events=" + EventFile.in(tempDir), "--continue-on-collection-errors", option));
    }

    /** Returns the line that lets Python find it. */
    private static String install(Path tempDir) throws IOException {
        Path folder = Files.createDirectory(tempDir.resolve("gpufleet-plugin"));
        for (String module :
                List.of(PLUGIN + ".py", "gpufleet_ids.py", "gpufleet_imports.py", "gpufleet_coverage.py")) {
            try (InputStream source = Objects.requireNonNull(PytestRunner.class.getResourceAsStream(module))) {
                Files.copy(source, folder.resolve(module));
            }
        }
        return "export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}" + Bash.quote(folder.toString()) + "\n";
    }
}
