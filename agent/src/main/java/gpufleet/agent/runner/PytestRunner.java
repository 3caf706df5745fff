package gpufleet.agent.runner;

import gpufleet.agent.protocol.Bash;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** pytest, one process a file, with a plug-in of ours that selects by node id and reports as it goes. */
final class PytestRunner extends ListeningRunner {
    private static final String PLUGIN = "gpufleet_pytest";

    private final SuiteKeys keys;

    PytestRunner(SuiteKeys keys) {
        this.keys = keys;
    }

    /** With xdist the plug-in lists one unit, whose process runs many files at once by itself. */
    @Override
    public boolean regroups() {
        return keys.blindToUnit() && !lists("pytest");
    }

    @Override
    public Optional<String> listCommand(Path scratch) throws IOException {
        return Optional.of(install(scratch) + keys.wrappedToList(command(scratch, "--collect-only")));
    }

    @Override
    public Optional<Path> holdableList(Path scratch) {
        return Optional.of(EventFile.in(scratch));
    }

    @Override
    public Invocation invocation(Batch batch, Path scratch) throws IOException {
        String wanted = "--gpufleet-wanted=" + EventFile.writeWanted(scratch, batch.tests());
        return EventFile.invocation(install(scratch) + keys.wrapped(command(scratch, wanted)), scratch);
    }

    private String command(Path scratch, String option) {
        return keys.command(List.of(
                "-p", PLUGIN, "--gpufleet-events=" + EventFile.in(scratch), "--continue-on-collection-errors", option));
    }

    /** Returns the line that lets Python find it. */
    private static String install(Path scratch) throws IOException {
        Path folder = Files.createDirectory(scratch.resolve("gpufleet-plugin"));
        try (InputStream source = Objects.requireNonNull(PytestRunner.class.getResourceAsStream(PLUGIN + ".py"))) {
            Files.copy(source, folder.resolve(PLUGIN + ".py"));
        }
        return "export PYTHONPATH=${PYTHONPATH:+$PYTHONPATH:}" + Bash.quote(folder.toString()) + "\n";
    }
}
