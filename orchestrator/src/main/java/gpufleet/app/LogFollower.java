package gpufleet.app;

import gpufleet.agent.util.Tasks;
import gpufleet.connection.ServerException;
import gpufleet.follow.FollowMode;
import gpufleet.follow.LiveLogs;
import gpufleet.follow.ProgressListener;
import gpufleet.follow.RunCoordinator;
import gpufleet.follow.RunServices;
import gpufleet.state.JobState;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** Follows the output of a run's builds and tests from their start, until the run has ended. */
public record LogFollower(Workspace workspace, RunRecord run) {
    private static final Duration PAUSE = Duration.ofMillis(250);

    /**
     * Returns whether it could read all of it.
     *
     * @param servers empty for all
     * @param titles chooses the logs
     * @param out takes each line, after its source
     */
    public boolean follow(List<String> servers, Predicate<String> titles, Consumer<String> out) throws IOException {
        workspace.keepConnections();
        RunServices services = workspace.services();
        Future<?> following = Tasks.submit(() -> {
            RunCoordinator.follow(run, FollowMode.FINISH, ProgressListener.SILENT, services);
            return true;
        });
        Set<String> unread = ConcurrentHashMap.newKeySet();
        List<String> names = run.states().stream()
                .map(JobState::name)
                .distinct()
                .filter(name -> servers.isEmpty() || servers.contains(name))
                .toList();
        Tasks.forEach(names, name -> {
            Map<JobState, LiveLogs> jobs = new LinkedHashMap<>();
            for (boolean last = false; !last; LockSupport.parkNanos(last ? 0 : PAUSE.toNanos())) {
                last = following.isDone();
                run.states().stream()
                        .filter(job -> job.name().equals(name))
                        .forEach(job -> jobs.computeIfAbsent(
                                job,
                                none -> new LiveLogs(
                                        job,
                                        titles,
                                        (title, line) -> out.accept(job.title() + " " + title + " | " + line))));
                poll(name, jobs.values(), unread);
            }
        });
        Tasks.await(following);
        return unread.isEmpty();
    }

    private void poll(String server, Collection<LiveLogs> jobs, Set<String> unread) throws IOException {
        try {
            for (LiveLogs job : jobs) {
                job.poll(workspace.services().connections());
            }
            unread.remove(server);
        } catch (ServerException e) {
            if (unread.add(server)) {
                workspace.warn("gpufleet: " + server + ": " + e.getMessage());
            }
        }
    }
}
