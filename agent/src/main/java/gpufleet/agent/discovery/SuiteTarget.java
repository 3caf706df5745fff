package gpufleet.agent.discovery;

import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.shard.SanitizeOrder;
import gpufleet.agent.shard.ShardAssignment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** One suite on one backend, with the GPUs that it may use. */
public record SuiteTarget(Job job, Suite suite, Backend backend, GpuInventory inventory) {
    /**
     * Keeps JAX, TensorFlow and cuDF from reserving most of a GPU's memory at their start, unless the user has set
     * these variables.
     */
    private static final String NO_PREALLOCATION = """
            [ -n "${XLA_PYTHON_CLIENT_MEM_FRACTION-}${XLA_CLIENT_MEM_FRACTION-}" ] || export XLA_PYTHON_CLIENT_PREALLOCATE=${XLA_PYTHON_CLIENT_PREALLOCATE-false}
            export TF_FORCE_GPU_ALLOW_GROWTH=${TF_FORCE_GPU_ALLOW_GROWTH-true}
            export CUDF_PANDAS_RMM_MODE=${CUDF_PANDAS_RMM_MODE-cuda} GTEST_CUDF_RMM_MODE=${GTEST_CUDF_RMM_MODE-cuda}
            """;

    /**
     * The variables that the agent may export after the set-up. Some frameworks pass a test only the variables that
     * they are told of.
     */
    private static final String DRIVER_VARIABLES = """
            CUDA_VISIBLE_DEVICES CUDA_DEVICE_ORDER CUDA_CACHE_PATH CUDA_LAUNCH_BLOCKING ROCR_VISIBLE_DEVICES HIP_VISIBLE_DEVICES \
            OCL_ICD_VENDORS OCL_ICD_FILENAMES VK_DRIVER_FILES VK_ICD_FILENAMES VK_LOADER_DRIVERS_DISABLE DRI_PRIME \
            MESA_VK_DEVICE_SELECT MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE XLA_PYTHON_CLIENT_PREALLOCATE \
            TF_FORCE_GPU_ALLOW_GROWTH CUDF_PANDAS_RMM_MODE GTEST_CUDF_RMM_MODE PYTORCH_NO_CUDA_MEMORY_CACHING \
            XLA_PYTHON_CLIENT_ALLOCATOR TF_GPU_ALLOCATOR CUDA_INJECTION64_PATH\s""";

    /**
     * The lines of bash that follow the set-up, and restrict a command to these GPUs and to its share of their memory.
     */
    public String confineTo(List<Device> devices) {
        return job.filter().overridesOrNone().exports()
                + inventory.confineTo(devices)
                + (devices.isEmpty() || suite.gpuMemory() == 0 ? "" : NO_PREALLOCATION);
    }

    public String key() {
        return Job.key(backend.name(), suite.name());
    }

    /** This job's shard of the suite; null if the job runs all of it. */
    public @Nullable ShardAssignment shard() {
        return job.shardAssignments().get(key());
    }

    /** The resources of a unit to which no label applies. */
    public ResourceRequest usualRequest() {
        return new ResourceRequest(
                suite.gpus(),
                Math.max(0, suite.gpuMemory()),
                false,
                Set.of(),
                Duration.ofMillis(suite.timeoutMillis()).multipliedBy(timeoutFactor()));
    }

    /** The factor by which time limits grow under a sanitizer; 1 without one. */
    public int timeoutFactor() {
        return job.filter().overridesOrNone().sanitizer() != null && backend.needs() == Needs.NVIDIA
                ? job.recipe().sanitizeOrDefault().timeoutFactor()
                : 1;
    }

    /**
     * Whether a sanitizer's time budget may leave some tests out. It never does in a suite that another suite depends
     * on.
     */
    public boolean hasBudget() {
        SanitizeOrder order = job.mode().sanitize();
        return order != null && order.budgetMillis() != null && !job.recipe().isPrerequisite(suite);
    }

    public @Nullable SuiteTimings timings() {
        return job.timings().get(key());
    }

    /**
     * The variables of the suite's processes. A fixed PYTHONHASHSEED also keeps test ids that come from a set equal
     * between listing and running.
     */
    public Map<String, String> env() {
        String seed = Integer.toString(job.mode().seed());
        Map<String, String> env =
                new HashMap<>(Map.of("GPUFLEET_SEED", seed, "PYTHONHASHSEED", seed, "GTEST_RANDOM_SEED", seed));
        env.putAll(backend.env());
        env.putAll(suite.env());
        env.putAll(job.filter().overridesOrNone().env());
        env.put("GPUFLEET_VARIABLES", DRIVER_VARIABLES + String.join(" ", new TreeSet<>(env.keySet())));
        env.put("GPUFLEET_BACKEND", backend.name());
        if (timeoutFactor() > 1) {
            env.put("GPUFLEET_TIMEOUT_FACTOR", Integer.toString(timeoutFactor()));
        }
        return env;
    }

    /**
     * Whether {@code --repeat} goes on repeating a test that has failed, to count its failures. It does not in a suite
     * with retries.
     */
    public boolean countsFailures() {
        return job.mode().repeat() > 1 && suite.policy().retries() == 0;
    }

    /**
     * The most processes at once.
     *
     * @param parallelItself whether the suite's own command runs tests side by side
     */
    public int jobs(boolean parallelItself) {
        return asksForOneJob(parallelItself) ? 1 : job.machine().concurrency(suite);
    }

    public boolean isSerial(boolean parallelItself) {
        return suite.needsOneProcess() || (asksForOneJob(parallelItself) && !isSharedWithOtherJobs() && !hasBudget());
    }

    /** Whether other members of a pool, or shards of a cluster, run some of its tests. */
    public boolean isSharedWithOtherJobs() {
        ShardAssignment shard = shard();
        return shard != null && shard.levels().get(0).map().slots().size() > 1;
    }

    public Runner newRunner(Path checkout) {
        return Runners.of(suite, backend, checkout, job.filter().overridesOrNone());
    }

    private boolean asksForOneJob(boolean parallelItself) {
        return suite.needsOneProcess() || suite.jobs() == 1 || (suite.jobs() == Suite.DEFAULT_JOBS && !parallelItself);
    }
}
