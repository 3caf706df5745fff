package gpufleet.run;

import gpufleet.report.Progress;
import gpufleet.store.RunRecord;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Runs an errand on all of a run's servers at once. None waits for another, and none's trouble stops another. */
public final class Supervisor {
    private Supervisor() {}

    /** @throws IOException if the run's record here cannot be written */
    public static void drive(RunRecord run, Errand errand, Progress progress) throws IOException {
        List<Callable<ServerRecord>> followers = run.servers().stream()
                .<Callable<ServerRecord>>map(server -> () -> {
                    new Follower(run, server, errand, progress).run();
                    return server;
                })
                .toList();
        ExecutorService threads = Executors.newCachedThreadPool();
        try {
            for (Future<ServerRecord> follower : threads.invokeAll(followers)) {
                follower.get();
            }
        } catch (ExecutionException | InterruptedException e) {
            throw new IOException("cannot follow the run: " + e.getMessage(), e);
        } finally {
            threads.shutdown();
        }
    }
}
