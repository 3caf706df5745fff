package gpufleet.agent;

import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import java.util.List;
import java.util.Map;

/** Suites for tests that care about one or two of their keys. */
public final class Suites {
    private Suites() {}

    public static Suite needing(int gpus, long memory) {
        return new Suite("s", RunnerKind.COMMAND, ".", Map.of(), List.of(), Map.of(), 1000, 0, gpus, memory, 0);
    }
}
