package gpufleet.agent.runner;

import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** HAT's test engine, one JVM a class. HAT's own suite launcher is not used: it drops stderr and hides crashes. */
final class HatRunner implements Runner {
    private static final String SOURCES = "tests/src/main/java/hat/test";

    private final SuiteKeys keys;
    private final Backend backend;

    HatRunner(SuiteKeys keys, Backend backend) {
        this.keys = keys;
        this.backend = backend;
    }

    @Override
    public Optional<String> listCommand(Path scratch) {
        return Optional.empty();
    }

    @Override
    public List<Unit> units(Listing listing) throws IOException {
        String usual = Files.isDirectory(keys.dir().resolve(SOURCES)) ? SOURCES : "hat/" + SOURCES;
        Path sources = keys.dir().resolve(keys.get("sources").orElse(usual)).normalize();
        if (!Files.isDirectory(sources)) {
            throw new IOException("there is no folder " + sources + "; set the suite's 'sources'");
        }
        List<Unit> units = new ArrayList<>();
        try (Stream<Path> files = Files.list(sources)) {
            for (Path file : files.sorted().toList()) {
                if (String.valueOf(file.getFileName()).matches("Test[a-zA-Z0-9]*\\.java")) {
                    units.add(JavaSources.unit(file, "HatTest"));
                }
            }
        }
        // The engine throws on a class without tests.
        return units.stream().filter(unit -> !unit.tests().isEmpty()).toList();
    }

    /** The engine takes a whole class or one method. */
    @Override
    public List<Batch> select(Batch whole, List<String> tests) {
        return tests.stream().map(test -> Batch.of(Unit.single(test))).toList();
    }

    @Override
    public Invocation invocation(Batch batch, Path scratch) {
        boolean findsItself = keys.command(List.of()).contains("GPUFLEET_TEST");
        return new HatInvocation(
                keys.wrapped(keys.command(findsItself ? List.of() : List.of(batch.name()))), batch, backend);
    }
}
