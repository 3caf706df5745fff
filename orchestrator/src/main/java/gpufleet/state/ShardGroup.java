package gpufleet.state;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent.Fault;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.ShardAssignment;
import gpufleet.agent.protocol.SuitePolicy.NewTests;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;

/**
 * The jobs that split the same suites among them: a pool's servers, or a cluster's shards.
 *
 * @param members in the plan's order
 * @param failovers the second jobs, which took over what members left unfinished
 * @param submissions a cluster's, in order; empty for a pool
 */
public record ShardGroup(
        String name, List<JobState> members, List<JobState> failovers, List<SlurmSubmission> submissions) {
    /** The words in which the user is told of a group. */
    public record Wording(String title, String ranAgain, String unevenLists) {}

    public static List<ShardGroup> among(List<JobState> states) {
        return states.stream()
                .filter(state -> state.serverJob().group() != null)
                .collect(Collectors.groupingBy(
                        state -> Objects.requireNonNull(state.serverJob().group()),
                        LinkedHashMap::new,
                        Collectors.toList()))
                .values()
                .stream()
                .map(ShardGroup::of)
                .toList();
    }

    private static ShardGroup of(List<JobState> jobs) {
        List<SlurmSubmission> submissions = SlurmSubmission.among(jobs);
        if (!submissions.isEmpty()) {
            return new ShardGroup(
                    jobs.get(0).name(),
                    submissions.get(0).shards(),
                    submissions.size() > 1 ? submissions.get(1).shards() : List.of(),
                    submissions);
        }
        return new ShardGroup(
                Objects.requireNonNull(jobs.get(0).serverJob().pool()),
                jobs.stream().filter(job -> !job.job().isFailover()).toList(),
                jobs.stream().filter(job -> job.job().isFailover()).toList(),
                submissions);
    }

    public Wording wording() {
        return submissions.isEmpty()
                ? new Wording(
                        "pool " + name,
                        "its unfinished tests ran on the rest of the pool " + name,
                        "its members list different tests, so they cannot split them; take the odd one out of the pool")
                : new Wording(
                        name,
                        "the unfinished tests were submitted once more",
                        "its shards list different tests, so they cannot split them; make SLURM choose nodes of one kind");
    }

    /** The suites that are split, by {@link Job#key}. */
    public Set<String> keys() {
        Set<String> keys = new TreeSet<>();
        members.forEach(member -> keys.addAll(member.job().shardAssignments().keySet()));
        return keys;
    }

    /** The failover jobs that were given the member's shard of the suite. */
    public List<JobState> takers(JobState member, String key) {
        return failovers.stream()
                .filter(failover -> member.job().shardAssignments().containsKey(key)
                        && failover.job().shardAssignments().containsKey(key)
                        && firstLevel(failover, key)
                                .owners()
                                .containsAll(firstLevel(member, key).owners()))
                .toList();
    }

    /** Whether the member's shard was handed on, and every taker got as far as listing it. */
    public boolean covers(JobState member, String key) {
        List<JobState> takers = takers(member, key);
        return !takers.isEmpty()
                && takers.stream()
                        .allMatch(failover ->
                                failover.ended() && failover.suites().containsKey(key));
    }

    /** The listed tests and dynamic units that need not run again: they have failed, or have all that was asked of them. */
    public static List<String> finished(JobState member, String key) {
        SuiteState suite = member.suites().get(key);
        if (suite == null) {
            return List.of();
        }
        Job job = member.job();
        String name = suite.listed().suite();
        NewTests rule = job.recipe().suites().stream()
                .filter(each -> each.name().equals(name))
                .findFirst()
                .orElseThrow()
                .policy()
                .newTests();
        Set<String> baseTests = Set.copyOf(job.baseTests().getOrDefault(name, List.of()));
        Set<String> unfinished = new HashSet<>();
        for (Tested test : suite.results("")) {
            boolean isNew = rule != null && job.baseTests().containsKey(name) && !baseTests.contains(test.name());
            int passes = Math.max(job.mode().repeat(), isNew && rule != null ? rule.passes() : 1);
            if (test.outcome() == Outcome.NOT_RUN || (test.outcome().isPass() && test.attempts() < passes)) {
                unfinished.add(suite.listedAs(test));
            }
        }
        return suite.expected().stream()
                .filter(listed -> !unfinished.contains(listed) && suite.isComplete(listed))
                .toList();
    }

    /** The rule by which the suite was first split, with the members whose part of it the job has. */
    public static ShardAssignment.Level firstLevel(JobState job, String key) {
        return Objects.requireNonNull(job.job().shardAssignments().get(key))
                .levels()
                .get(0);
    }

    /** Whether it left some of its shard of the suite undone, through the machine's fault. */
    public static boolean isUnfinished(JobState member, String key) {
        if (!member.job().shardAssignments().containsKey(key)) {
            return false;
        }
        SuiteState suite = member.suites().get(key);
        if (suite == null || suite.listed().problem() != null) {
            return suite == null;
        }
        Set<JobStatus> faults = member.faults().stream().map(Fault::status).collect(Collectors.toSet());
        boolean cutOff = !member.ended()
                || faults.contains(JobStatus.LOST)
                || faults.contains(JobStatus.DISK_FULL)
                || faults.contains(JobStatus.AGENT_FAILED);
        boolean lackedGpus = faults.contains(JobStatus.GPU_FAULT) || faults.contains(JobStatus.GPU_BUSY);
        // A filter can have dynamic units searched, and a search that never ran leaves no gap in the list.
        return cutOff
                || (lackedGpus
                        && (member.job().filter().isNarrowing()
                                || finished(member, key).size() < suite.size()));
    }
}
