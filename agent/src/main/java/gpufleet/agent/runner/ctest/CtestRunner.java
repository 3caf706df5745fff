package gpufleet.agent.runner.ctest;

import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.TestMetadata;
import gpufleet.agent.runner.support.RunnerOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** CTest, which runs each unit itself, so that every property of a test keeps its meaning. */
public final class CtestRunner implements Runner {
    private final RunnerOptions options;
    private CtestList list = new CtestList();

    public CtestRunner(RunnerOptions options) {
        this.options = options;
    }

    @Override
    public boolean supportsBatching() {
        return options.ignoresUnitName();
    }

    @Override
    public Optional<String> listCommand(Path tempDir) {
        return Optional.of(options.wrappedToList(ctest() + " --show-only=json-v1"));
    }

    @Override
    public List<TestUnit> units(Listing listing) throws IOException {
        list = CtestList.parse(listing.requireSuccess().lines());
        return list.units();
    }

    @Override
    public TestMetadata metadata(String name) {
        return list.metadata(name);
    }

    /** By number, so that a name can hold anything. The names in its output show that the numbers were right. */
    @Override
    public Invocation invocation(Batch batch, Path tempDir) {
        String numbers =
                batch.tests().stream().map(test -> "," + list.number(test)).collect(Collectors.joining());
        return new CtestInvocation(options.wrapped(ctest() + " --verbose -j1 -I 0,0,0" + numbers), list.names());
    }

    private String ctest() {
        return options.get("command").orElse("ctest").strip();
    }
}
