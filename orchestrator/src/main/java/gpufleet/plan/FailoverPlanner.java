package gpufleet.plan;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.ShardAssignment;
import gpufleet.agent.protocol.ShardMap;
import gpufleet.agent.protocol.SlurmSpec;
import gpufleet.model.Plan.ServerJob;
import gpufleet.state.JobState;
import gpufleet.state.ShardGroup;
import gpufleet.state.SlurmSubmission;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Plans the second jobs that run what the machines kept a shard group from finishing. That happens once a run. */
public final class FailoverPlanner {
    private static final ShardAssignment NOTHING = new ShardAssignment(
            List.of(new ShardAssignment.Level(new ShardMap(List.of(1), Map.of(), 0, List.of()), List.of())), List.of());

    private FailoverPlanner() {}

    /** Empty if nothing was left, or nobody can take it. */
    public static List<ServerJob> of(ShardGroup group) {
        if (!group.failovers().isEmpty() || group.keys().isEmpty()) {
            return List.of();
        }
        return group.submissions().isEmpty()
                ? moveToOtherMembers(group)
                : submitAgain(group.submissions().get(0));
    }

    /** Slurm finds other nodes, so each lost shard keeps its number. */
    private static List<ServerJob> submitAgain(SlurmSubmission submission) {
        List<JobState> lost = submission.lostShards();
        if (lost.isEmpty() || !submission.tasks().stream().allMatch(JobState::stopped)) {
            return List.of();
        }
        Job job = submission.submitter().job();
        Map<String, ShardAssignment> shards = new TreeMap<>();
        job.shardAssignments()
                .forEach((key, first) -> shards.put(key, new ShardAssignment(first.levels(), finished(lost, key))));
        SlurmSpec again = Objects.requireNonNull(job.slurm())
                .resubmitting(lost.stream()
                        .map(shard ->
                                Objects.requireNonNull(shard.job().slurm()).task())
                        .toList());
        return List.of(secondJob(submission.submitter(), job.withSlurm(again), shards));
    }

    /** A failed build would fail for the others too. */
    private static List<ServerJob> moveToOtherMembers(ShardGroup group) {
        Map<JobState, Map<String, ShardAssignment>> shards = new HashMap<>();
        for (String key : group.keys()) {
            List<JobState> lost = group.members().stream()
                    .filter(member -> ShardGroup.isUnfinished(member, key)
                            && member.faults().stream().noneMatch(fault -> fault.status() == JobStatus.BUILD_FAILED))
                    .toList();
            List<JobState> takers = group.members().stream()
                    .filter(member -> !ShardGroup.isUnfinished(member, key)
                            && Stream.ofNullable(member.suites().get(key))
                                    .anyMatch(suite -> suite.listed().problem() == null))
                    .toList();
            if (!lost.isEmpty() && !takers.isEmpty()) {
                split(key, lost, takers, shards);
            }
        }
        return group.members().stream()
                .filter(shards::containsKey)
                .map(taker -> secondJob(taker, taker.job(), shards.getOrDefault(taker, Map.of())))
                .toList();
    }

    private static void split(
            String key,
            List<JobState> lost,
            List<JobState> takers,
            Map<JobState, Map<String, ShardAssignment>> shards) {
        ShardAssignment.Level theirs = new ShardAssignment.Level(
                ShardGroup.firstLevel(takers.get(0), key).map(),
                lost.stream()
                        .flatMap(member -> ShardGroup.firstLevel(member, key).owners().stream())
                        .toList());
        List<String> done = finished(lost, key);
        Set<String> doneSet = Set.copyOf(done);
        List<Integer> slots = takers.stream()
                .map(taker -> Optional.ofNullable(taker.suites().get(key))
                        .map(suite -> suite.listed().totals())
                        .map(SuiteTotals::slots)
                        .orElse(1))
                .toList();
        Predicate<String> wanted = unit ->
                !doneSet.contains(unit) && theirs.owners().contains(theirs.map().owner(unit, null));
        ShardMap among =
                ShardBalancer.balance(slots, takers.get(0).job().timings().get(key), false, wanted, 1);
        for (int i = 0; i < takers.size(); i++) {
            shards.computeIfAbsent(takers.get(i), none -> new TreeMap<>())
                    .put(key, new ShardAssignment(List.of(theirs, new ShardAssignment.Level(among, List.of(i))), done));
        }
    }

    private static List<String> finished(List<JobState> lost, String key) {
        return lost.stream()
                .flatMap(member -> ShardGroup.finished(member, key).stream())
                .toList();
    }

    /** It has only the backends with work, and runs nothing of their other suites. */
    private static ServerJob secondJob(JobState first, Job job, Map<String, ShardAssignment> work) {
        Map<String, ShardAssignment> shards = new TreeMap<>();
        List<Backend> backends = new ArrayList<>();
        for (Backend backend : job.recipe().backends()) {
            List<String> keys = job.recipe().suitesOn(backend.name()).stream()
                    .map(suite -> Job.key(backend.name(), suite.name()))
                    .toList();
            if (keys.stream().anyMatch(work::containsKey)) {
                backends.add(backend);
                keys.forEach(key -> shards.put(key, work.getOrDefault(key, NOTHING)));
            }
        }
        return first.serverJob()
                .with(first.serverJob().folder() + ServerJob.FAILOVER_SUFFIX, job.withShards(backends, shards));
    }
}
