package gpufleet.agent.discovery;

import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.SplitConstraints;
import gpufleet.agent.protocol.SuiteTimings;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** One suite on one backend, with the GPUs that it may use. */
public record SuiteTarget(Job job, Suite suite, Backend backend, GpuInventory inventory) {
    public String key() {
        return Job.key(backend.name(), suite.name());
    }

    public @Nullable SuiteTimings timings() {
        return job.timings().get(key());
    }

    /** Python's hash seed also keeps the ids of tests made from a set the same from listing to running. */
    public Map<String, String> env() {
        String seed = Integer.toString(job.mode().seed());
        Map<String, String> env =
                new HashMap<>(Map.of("GPUFLEET_SEED", seed, "PYTHONHASHSEED", seed, "GTEST_RANDOM_SEED", seed));
        env.putAll(backend.env());
        env.putAll(suite.env());
        env.put("GPUFLEET_BACKEND", backend.name());
        return env;
    }

    /** Whether the recipe says so, or the last run had a failure that shows only then. */
    public boolean needsOneProcess() {
        return suite.needsOneProcess() || SplitConstraints.of(timings()).oneProcess();
    }
}
