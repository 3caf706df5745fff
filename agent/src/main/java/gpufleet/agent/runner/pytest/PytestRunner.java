package gpufleet.agent.runner.pytest;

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
import java.util.Objects;
import java.util.Optional;

/** pytest, one process a file, with a plug-in of ours that selects by node id and reports as it goes. */
public final class PytestRunner extends ListeningRunner {
    private static final String PLUGIN = "gpufleet_pytest";

    private final RunnerOptions options;

    public PytestRunner(RunnerOptions options) {
        this.options = options;
    }

    /** With xdist the plug-in lists one unit, whose process runs many files at once by itself. */
    @Override
    public boolean supportsBatching() {
        return options.ignoresUnitName() && !lists("pytest");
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
        String wanted = "--gpufleet-wanted=" + EventFile.writeWanted(tempDir, batch.tests());
        return EventFile.invocation(install(tempDir) + options.wrapped(command(tempDir, wanted)), tempDir);
    }

    private String command(Path tempDir, String option) {
        return options.command(List.of(
                "-p", PLUGIN, "--gpufleet-events=" + EventFile.in(tempDir), "--continue-on-collection-errors", option));
    }

    /** Returns the line that lets Python find it. */
    private static String install(Path tempDir) throws IOException {
        Path folder = Files.createDirectory(tempDir.resolve("gpufleet-plugin"));
        try (InputStream source = Objects.requireNonNull(PytestRunner.class.getResourceAsStream(PLUGIN + ".py"))) {
            Files.copy(source, folder.resolve(PLUGIN + ".py"));
        }
        return "export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}" + Bash.quote(folder.toString()) + "\n";
    }
}
