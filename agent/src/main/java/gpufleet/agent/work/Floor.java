package gpufleet.agent.work;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** Runs a job's suites side by side, each as soon as those that it comes after have ended. */
final class Floor {
    private final Dispatcher dispatcher;
    private final Watch watch;
    private final Gate gate;
    private final Path enough;
    private volatile boolean stopped;

    /** @param enough the file by which the controller says that another server has failed fast */
    Floor(Dispatcher dispatcher, Watch watch, Gate gate, Path enough) {
        this.gate = gate;
        this.dispatcher = dispatcher;
        this.watch = watch;
        this.enough = enough;
    }

    Dispatcher dispatcher() {
        return dispatcher;
    }

    Gate gate() {
        return gate;
    }

    Watch watch() {
        return watch;
    }

    /** Whether a suite, here or on another server, has failed fast. */
    boolean toldToStop() {
        return stopped || Files.exists(enough);
    }

    void stop() {
        stopped = true;
    }

    void run(List<SuiteRun> suites) throws IOException {
        Map<SuiteRun, FutureTask<SuiteRun>> tasks = new LinkedHashMap<>();
        Object artifacts = new Object();
        for (SuiteRun suite : suites) {
            tasks.put(suite, new FutureTask<>(() -> {
                for (Map.Entry<SuiteRun, FutureTask<SuiteRun>> other : tasks.entrySet()) {
                    if (suite.suite()
                            .packing()
                            .after()
                            .contains(other.getKey().suite().name())) {
                        await(other.getValue());
                    }
                }
                // Artifacts are told apart only by when they were written.
                synchronized (suite.suite().policy().artifacts().isEmpty() ? suite : artifacts) {
                    if (!suite.isEmpty() && !stopped && suite.run(this)) {
                        stop();
                    }
                }
                return suite;
            }));
        }
        tasks.values().forEach(task -> new Thread(task, "suite").start());
        awaitAll(tasks.values().iterator());
    }

    /** Nothing may still be running when a failure unwinds the job. */
    private static void awaitAll(Iterator<FutureTask<SuiteRun>> tasks) throws IOException {
        if (tasks.hasNext()) {
            try {
                await(tasks.next());
            } finally {
                awaitAll(tasks);
            }
        }
    }

    static void await(Future<?> task) throws IOException {
        try {
            task.get();
        } catch (InterruptedException | ExecutionException e) {
            if (e.getCause() instanceof IOException broken) {
                throw broken;
            }
            throw e.getCause() instanceof RuntimeException broken ? broken : new IllegalStateException(e);
        }
    }
}
