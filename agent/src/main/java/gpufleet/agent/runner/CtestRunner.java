package gpufleet.agent.runner;

import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;

/** CTest, which runs each unit itself, so that every property of a test keeps its meaning. */
final class CtestRunner implements Runner {
    private final SuiteKeys keys;
    private CtestList list = new CtestList();

    CtestRunner(SuiteKeys keys) {
        this.keys = keys;
    }

    @Override
    public boolean regroups() {
        return keys.blindToUnit();
    }

    @Override
    public Optional<String> listCommand(Path scratch) {
        return Optional.of(keys.wrappedToList(ctest() + " --show-only=json-v1"));
    }

    @Override
    public List<Unit> units(Listing listing) throws IOException {
        list = CtestList.parse(listing.ok().lines());
        return list.units();
    }

    @Override
    public Traits traits(String name) {
        return list.traits(name);
    }

    /** By number, so that a name can hold anything. The names in its output show that the numbers were right. */
    @Override
    public Invocation invocation(Batch batch, Path scratch) {
        String numbers =
                batch.tests().stream().map(test -> "," + list.number(test)).collect(Collectors.joining());
        return new CtestInvocation(keys.wrapped(ctest() + " --verbose -j1 -I 0,0,0" + numbers), list.names());
    }

    private String ctest() {
        return keys.get("command").orElse("ctest").strip();
    }
}
