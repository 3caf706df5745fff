package gpufleet.run;

import gpufleet.model.Plan.Assignment;
import gpufleet.model.Pool;
import gpufleet.model.ServerState;
import gpufleet.plan.Handover;
import gpufleet.report.Progress;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Collectors;

/**
 * Runs an errand on all of a run's servers at once, and none's trouble stops another. When a pool's members have all got as
 * far as they can, what some left unfinished goes to the others, once.
 */
public final class Supervisor {
    private final RunRecord run;
    private final Errand errand;
    private final Progress progress;
    private final Supplies supplies;
    private final ExecutorService threads = Executors.newCachedThreadPool();

    private Supervisor(RunRecord run, Errand errand, Progress progress, Supplies supplies) {
        this.supplies = supplies;
        this.run = run;
        this.errand = errand;
        this.progress = progress;
    }

    private interface Task<T> {
        void run(T item) throws IOException;
    }

    /** @throws IOException if the run's record here cannot be written */
    public static void drive(RunRecord run, Errand errand, Progress progress, Supplies supplies) throws IOException {
        Map<String, List<ServerRecord>> groups = run.servers().stream()
                .collect(Collectors.groupingBy(server ->
                        Objects.requireNonNullElse(server.state().assignment().pool(), "")));
        Supervisor supervisor = new Supervisor(run, errand, progress, supplies);
        try {
            supervisor.atOnce(groups.values(), supervisor::driveGroup);
        } finally {
            supervisor.threads.shutdown();
        }
    }

    private void driveGroup(List<ServerRecord> servers) throws IOException {
        atOnce(servers, this::follow);
        boolean stopping = run.cancelAsked() || run.states().stream().anyMatch(ServerState::failedFast);
        for (Pool pool : Pool.among(servers.stream().map(ServerRecord::state).toList())) {
            List<Assignment> jobs =
                    errand == Errand.FINISH && !stopping && pool.heirs().isEmpty() ? Handover.of(pool) : List.of();
            if (!jobs.isEmpty()) {
                progress.say("pool " + pool.name() + ": moving unfinished tests to "
                        + jobs.stream().map(Assignment::name).collect(Collectors.joining(", ")));
                atOnce(run.handOver(pool.name(), jobs), this::follow);
            }
        }
    }

    private void follow(ServerRecord server) throws IOException {
        new Follower(run, server, errand, progress, supplies).run();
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
