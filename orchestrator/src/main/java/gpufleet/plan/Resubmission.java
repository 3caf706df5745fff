package gpufleet.plan;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Share;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.Pool;
import gpufleet.model.ServerState;
import gpufleet.model.Wave;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;

/** Plans a cluster's second wave: the shards that the machine cut short, less what they had finished. */
public final class Resubmission {
    private Resubmission() {}

    public static Optional<Assignment> of(Wave wave) {
        Job job = wave.lead().job();
        List<ServerState> lost = wave.mishaps();
        if (lost.isEmpty() || job.shares().isEmpty()) {
            return Optional.empty();
        }
        Map<String, Share> shares = new TreeMap<>();
        job.shares()
                .forEach((key, share) -> shares.put(
                        key,
                        new Share(
                                share.cuts(),
                                lost.stream()
                                        .flatMap(shard -> Pool.finished(shard, key).stream())
                                        .toList())));
        Cluster again = Objects.requireNonNull(job.cluster())
                .again(lost.stream()
                        .map(shard ->
                                Objects.requireNonNull(shard.job().cluster()).part())
                        .toList());
        Assignment lead = wave.lead().assignment();
        return Optional.of(lead.with(
                lead.folder() + Assignment.SECOND,
                job.with(job.recipe().backends(), shares).on(again)));
    }
}
