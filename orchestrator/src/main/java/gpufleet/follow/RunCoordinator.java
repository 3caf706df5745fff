package gpufleet.follow;

import gpufleet.agent.util.Tasks;
import gpufleet.launch.slurm.SlurmQueuePoller;
import gpufleet.model.Plan.ServerJob;
import gpufleet.plan.FailoverPlanner;
import gpufleet.state.JobState;
import gpufleet.state.ShardGroup;
import gpufleet.state.SlurmSubmission;
import gpufleet.store.JournalMirror;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;

/**
 * Follows all of a run's servers at once, and one's failure stops no other. When the members of a shard group have all got as far as they can, it starts their failover jobs.
 */
public record RunCoordinator(
        RunRecord run, FollowMode mode, ProgressListener progress, RunServices services, SlurmQueuePoller queuePoller) {

    /** @throws IOException if the run's record here cannot be written */
    public static void follow(RunRecord run, FollowMode mode, ProgressListener progress, RunServices services)
            throws IOException {
        Map<String, List<JournalMirror>> groups = run.mirrors().stream()
                .collect(Collectors.groupingBy(server ->
                        Objects.requireNonNullElse(server.state().serverJob().group(), "")));
        SlurmQueuePoller queuePoller = new SlurmQueuePoller(run.plan().servers().stream()
                .filter(server -> server.job().slurm() != null)
                .toList());
        Tasks.forEach(
                groups.values(), new RunCoordinator(run, mode, progress, services, queuePoller)::followWithFailover);
    }

    private void followWithFailover(List<JournalMirror> jobs) throws IOException {
        follow(jobs);
        if (!failovers(jobs).isEmpty() && jobs.get(0).state().job().slurm() == null) {
            // A member that was out of reach a while ago may be back, with its tests done.
            follow(jobs.stream().filter(job -> !job.state().stopped()).toList());
        }
        List<ServerJob> failovers = failovers(jobs);
        if (!failovers.isEmpty()) {
            progress.message(failovers.get(0).group() + ": running the unfinished tests on "
                    + failovers.stream().map(ServerJob::name).collect(Collectors.joining(", ")));
            follow(run.addFailover(failovers));
        }
    }

    private List<ServerJob> failovers(List<JournalMirror> jobs) {
        boolean mayStartMore = mode == FollowMode.FINISH
                && !run.cancelRequested()
                && run.states().stream().noneMatch(JobState::failedFast);
        return ShardGroup.among(jobs.stream().map(JournalMirror::state).toList()).stream()
                .filter(group -> mayStartMore)
                .flatMap(group -> FailoverPlanner.of(group).stream())
                .toList();
    }

    private void follow(List<JournalMirror> jobs) throws IOException {
        List<SlurmSubmission> submissions =
                SlurmSubmission.among(jobs.stream().map(JournalMirror::state).toList());
        if (submissions.isEmpty()) {
            Tasks.forEach(jobs, job -> new JobFollower(job, this).run());
        }
        for (SlurmSubmission submission : submissions) {
            JournalMirror submitter = jobs.stream()
                    .filter(job -> job.state().equals(submission.submitter()))
                    .findFirst()
                    .orElseThrow();
            boolean reached = new JobFollower(submitter, this).run();
            if (mode != FollowMode.START) {
                new SlurmFollower(submission, this).run(reached);
            }
        }
    }
}
