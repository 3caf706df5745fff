package gpufleet.model;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Status;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * One submission to a cluster.
 *
 * @param lead the agent on the login node
 * @param parts the build, and then the shards
 */
public record Wave(ServerState lead, List<ServerState> parts) {
    /** The machine's faults, after which a part is worth another try. */
    private static final Set<Status> MISHAPS =
            EnumSet.of(Status.LOST, Status.GPU_FAULT, Status.GPU_BUSY, Status.DISK_FULL);

    /** By server, in order. */
    public static Map<String, List<Wave>> among(List<ServerState> states) {
        Map<String, List<Wave>> clusters = new LinkedHashMap<>();
        for (ServerState state : states) {
            Cluster cluster = state.job().cluster();
            if (cluster != null) {
                List<Wave> waves = clusters.computeIfAbsent(state.name(), name -> new ArrayList<>());
                if (cluster.part() == Cluster.LEAD) {
                    waves.add(new Wave(state, new ArrayList<>()));
                } else {
                    waves.get(waves.size() - 1).parts().add(state);
                }
            }
        }
        return clusters;
    }

    public ServerState build() {
        return parts.get(0);
    }

    public List<ServerState> shards() {
        return parts.subList(1, parts.size());
    }

    /** The parts that Slurm was given. */
    public List<ServerState> submitted() {
        Event.Submitted ids = lead.submitted();
        return ids == null
                ? List.of()
                : parts.subList(ids.build() == null ? 1 : 0, ids.array() == null ? 1 : parts.size());
    }

    public boolean hasBuild() {
        return submitted().contains(build());
    }

    /** Whether no shard can start any more. */
    public boolean isDoomed() {
        return !isSound(lead) || (hasBuild() && build().stopped() && !isSound(build()));
    }

    /** If not, Slurm may still have one of its jobs, or have requeued it. */
    public boolean endedSoundly() {
        return isSound(lead) && submitted().stream().allMatch(Wave::isSound);
    }

    /** The shards that the machine kept from finishing. None if the code is at fault, or nothing was submitted. */
    public List<ServerState> mishaps() {
        if (!isSound(lead) || (isDoomed() && !hadMishap(build()))) {
            return List.of();
        }
        return isDoomed() ? shards() : shards().stream().filter(Wave::hadMishap).toList();
    }

    private static boolean isSound(ServerState job) {
        return job.ended() && !job.cancelled() && job.faults().isEmpty();
    }

    private static boolean hadMishap(ServerState part) {
        return part.ended()
                ? part.faults().stream().anyMatch(fault -> MISHAPS.contains(fault.status()))
                : part.contact().status() == Status.LOST;
    }
}
