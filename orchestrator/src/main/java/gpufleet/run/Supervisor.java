package gpufleet.run;

import gpufleet.model.Plan.Assignment;
import gpufleet.model.Pool;
import gpufleet.model.ServerState;
import gpufleet.model.Wave;
import gpufleet.plan.Handover;
import gpufleet.plan.Resubmission;
import gpufleet.remote.Queues;
import gpufleet.report.Progress;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;

/**
 * Runs an errand on all of a run's servers at once, and none's trouble stops another. When a pool's members or a cluster's
 * shards have all got as far as they can, what some left unfinished is given out again, once.
 */
public final class Supervisor {
    private final RunRecord run;
    private final Means means;
    private final ExecutorService threads = Executors.newCachedThreadPool();

    /** What all of a run's followers share. */
    record Means(Errand errand, Progress progress, Supplies supplies, Queues queues) {}

    private Supervisor(RunRecord run, Means means) {
        this.run = run;
        this.means = means;
    }

    private interface Task<T> {
        void run(T item) throws IOException;
    }

    /** @throws IOException if the run's record here cannot be written */
    public static void drive(RunRecord run, Errand errand, Progress progress, Supplies supplies) throws IOException {
        Map<String, List<ServerRecord>> groups = run.servers().stream()
                .collect(Collectors.groupingBy(server ->
                        Objects.requireNonNullElse(server.state().assignment().group(), "")));
        Queues queues = new Queues(run.plan().servers().stream()
                .filter(server -> server.job().cluster() != null)
                .toList());
        Supervisor supervisor = new Supervisor(run, new Means(errand, progress, supplies, queues));
        try {
            supervisor.atOnce(groups.values(), group -> {
                if (group.get(0).state().job().cluster() == null) {
                    supervisor.driveServers(group);
                } else {
                    supervisor.driveCluster(group);
                }
            });
        } finally {
            supervisor.threads.shutdown();
        }
    }

    private void driveServers(List<ServerRecord> servers) throws IOException {
        atOnce(servers, this::follow);
        for (Pool pool : Pool.among(states(servers))) {
            List<Assignment> jobs = mayStartMore() && pool.heirs().isEmpty() ? Handover.of(pool) : List.of();
            if (!jobs.isEmpty()) {
                means.progress()
                        .say("pool " + pool.name() + ": moving unfinished tests to "
                                + jobs.stream().map(Assignment::name).collect(Collectors.joining(", ")));
                atOnce(run.handOver(jobs), this::follow);
            }
        }
    }

    private void driveCluster(List<ServerRecord> jobs) throws IOException {
        List<Wave> waves = followWaves(jobs);
        boolean over =
                waves.size() == 1 && jobs.stream().allMatch(job -> job.state().stopped());
        Optional<Assignment> again = over && mayStartMore() ? Resubmission.of(waves.get(0)) : Optional.empty();
        if (again.isPresent()) {
            means.progress().say(again.get().name() + ": submitting the unfinished tests once more");
            followWaves(run.handOver(List.of(again.get())));
        }
    }

    private List<Wave> followWaves(List<ServerRecord> jobs) throws IOException {
        List<Wave> waves = Wave.among(states(jobs)).values().iterator().next();
        for (Wave wave : waves) {
            boolean reached = follow(jobs.stream()
                    .filter(job -> job.state().equals(wave.lead()))
                    .findFirst()
                    .orElseThrow());
            if (means.errand() != Errand.START) {
                new WaveFollower(run, wave, means).run(reached);
            }
        }
        return waves;
    }

    private boolean mayStartMore() {
        return means.errand() == Errand.FINISH
                && !run.cancelAsked()
                && run.states().stream().noneMatch(ServerState::failedFast);
    }

    private static List<ServerState> states(List<ServerRecord> records) {
        return records.stream().map(ServerRecord::state).toList();
    }

    private boolean follow(ServerRecord server) throws IOException {
        return new Follower(run, server, means.errand(), means.progress(), means.supplies()).run();
    }

    private <T> void atOnce(Collection<T> items, Task<T> task) throws IOException {
        List<Callable<T>> calls = new ArrayList<>();
        items.forEach(item -> calls.add(() -> {
            task.run(item);
            return item;
        }));
        try {
            for (Future<T> call : threads.invokeAll(calls)) {
                call.get();
            }
        } catch (ExecutionException | InterruptedException e) {
            throw e.getCause() instanceof IOException known
                    ? known
                    : new IOException("cannot follow the run: " + e.getMessage(), e);
        }
    }
}
