package gpufleet.agent.runner;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** HAT's test engine, one JVM a class. HAT's own suite launcher is not used: it drops stderr and hides crashes. */
final class HatRunner implements Runner {
    private static final String SOURCES = "tests/src/main/java/hat/test";

    private final Suite suite;
    private final Backend backend;
    private final Path checkout;

    HatRunner(Suite suite, Backend backend, Path checkout) {
        this.suite = suite;
        this.backend = backend;
        this.checkout = checkout;
    }

    @Override
    public Optional<String> listCommand() {
        return Optional.empty();
    }

    @Override
    public List<Unit> units(List<String> listing) throws IOException {
        Path dir = checkout.resolve(suite.dir());
        String usual = Files.isDirectory(dir.resolve(SOURCES)) ? SOURCES : "hat/" + SOURCES;
        Path sources =
                dir.resolve(suite.options().getOrDefault("sources", usual)).normalize();
        if (!Files.isDirectory(sources)) {
            throw new IOException("there is no folder " + sources + "; set the suite's 'sources'");
        }
        return HatSources.units(sources);
    }

    @Override
    public Invocation invocation(Unit unit) {
        String engine = Objects.requireNonNull(suite.options().get("command")).strip();
        String command = engine.contains("GPUFLEET_TEST") ? engine : engine + " " + Bash.quote(unit.name());
        return new HatInvocation(command, unit, backend);
    }
}
