package gpufleet.gpus;

import gpufleet.agent.protocol.GpuInfo;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A server's GPUs at one moment.
 *
 * @param problem why some or all could not be read; else null
 */
public record ServerGpus(
        String server, List<Gpu> gpus, @Nullable String problem) {
    /**
     * A GPU or, on a cluster, all those of one node. A figure is null if it is not known.
     *
     * @param place its index, or the node's name
     * @param load in percent
     * @param state what Slurm says of the node; else null
     */
    public record Gpu(
            String place,
            GpuInfo info,
            @Nullable Long usedBytes,
            @Nullable Integer load,
            @Nullable String state,
            List<GpuProcess> processes,
            List<Holder> runs) {}

    /** @param user null for a process that the login cannot see */
    public record GpuProcess(
            long pid,
            @Nullable String user,
            String name,
            @Nullable Long bytes) {}

    /** A gpufleet run that holds the GPU, or waits for it. */
    public record Holder(String run, String user, boolean waits) {}
}
