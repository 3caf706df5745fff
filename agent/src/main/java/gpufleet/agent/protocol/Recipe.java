package gpufleet.agent.protocol;

import gpufleet.agent.json.JsonNames;
import gpufleet.agent.json.StoredNames;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One project's build and suites, checked and with every default filled in. */
@StoredNames("setup build backends suites")
public record Recipe(String setup, List<Step> build, List<Backend> backends, List<Suite> suites) {

    /**
     * @param inputs git globs, where {@code !} excludes; null for the whole commit
     * @param outputs paths whose absence makes the step run again
     * @param backends the step runs only where one of these is in use; empty for everywhere
     */
    @StoredNames("name command dir inputs outputs backends timeoutMillis")
    public record Step(
            String name,
            String command,
            String dir,
            @Nullable List<String> inputs,
            List<String> outputs,
            List<String> backends,
            long timeoutMillis) {}

    /** @param engine the backend class that HAT's engine must report */
    @StoredNames("name needs env engine")
    public record Backend(
            String name,
            Needs needs,
            Map<String, String> env,
            @Nullable String engine) {}

    /**
     * @param options the keys that belong to its runner
     * @param backends empty for all
     * @param gpus GPUs a unit, or {@link #ALL_GPUS}
     * @param gpuMemory bytes a unit needs, 0 for whole GPUs, or {@link #AUTO_MEMORY}
     * @param jobs most units at once, or 0 for the server's limit
     */
    @StoredNames("name runner dir options backends env timeoutMillis policy gpus gpuMemory jobs packing")
    public record Suite(
            String name,
            RunnerKind runner,
            String dir,
            Map<String, String> options,
            List<String> backends,
            Map<String, String> env,
            long timeoutMillis,
            SuitePolicy policy,
            int gpus,
            long gpuMemory,
            int jobs,
            Packing packing) {
        public static final int ALL_GPUS = -1;
        public static final long AUTO_MEMORY = -1;

        public Suite {
            packing = Objects.requireNonNullElse(packing, new Packing(true, true, List.of()));
        }

        /** Whether a listed unit's tests may run in several processes, or on several servers. */
        public boolean isSplittable() {
            return packing.split() && runner.isSplittable();
        }

        public boolean runsOn(String backend) {
            return backends.isEmpty() || backends.contains(backend);
        }

        public Suite withPolicy(SuitePolicy other) {
            return new Suite(
                    name, runner, dir, options, backends, env, timeoutMillis, other, gpus, gpuMemory, jobs, packing);
        }
    }

    /**
     * @param batch whether short units may share a process
     * @param split whether a long unit may be split
     * @param after the suites that must have ended before this one begins
     */
    @StoredNames("batch split after")
    public record Packing(boolean batch, boolean split, List<String> after) {}

    /** The hardware without which a backend is absent. */
    @StoredNames("none nvidia amd opencl")
    public enum Needs {
        NONE,
        NVIDIA,
        AMD,
        OPENCL;

        @Override
        public String toString() {
            return JsonNames.of(this);
        }
    }

    public List<Suite> suitesOn(String backend) {
        return suites.stream().filter(suite -> suite.runsOn(backend)).toList();
    }
}
