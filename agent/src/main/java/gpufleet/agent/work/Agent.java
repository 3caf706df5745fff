package gpufleet.agent.work;

import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Stopped;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** A job's life: however it goes, short of SIGKILL or a full disk, its journal says why and ends. */
public final class Agent {
    private static final long CANCEL_POLL_MILLIS = 200;
    private static final long TIME_TO_TIDY_SECONDS = 20;

    private final Path folder;
    private final Path checkout;
    private final Processes processes;
    private final CountDownLatch ended = new CountDownLatch(1);

    /** @param folder holds the job, and has a name that no other job has */
    public Agent(Path folder, Path checkout) {
        this.folder = folder;
        this.checkout = checkout;
        this.processes = new Processes(String.valueOf(folder.getFileName()));
    }

    public void run() throws IOException {
        try (Journal journal = new Journal(folder.resolve(JobFiles.JOURNAL))) {
            journal.add(new Event.Started(Json.FORMAT, System.currentTimeMillis(), checkout.toString()));
            new Thread(this::watchForCancel, "cancel").start();
            boolean cancelled = work(journal);
            journal.add(new Event.Ended(System.currentTimeMillis(), cancelled));
        } finally {
            ended.countDown();
        }
    }

    /** Stops the job and waits, for a limited time, until its journal says so. */
    public void stop() {
        processes.stop();
        awaitEnd(TimeUnit.SECONDS.toMillis(TIME_TO_TIDY_SECONDS));
    }

    /** Returns whether it was cancelled. */
    private boolean work(Journal journal) throws IOException {
        try {
            if (cancelAsked()) {
                return true;
            }
            Files.createDirectories(folder.resolve(JobFiles.LOGS));
            Job job = Json.read(folder.resolve(JobFiles.JOB), Job.class);
            new JobRun(job, folder, checkout, processes, journal).run();
        } catch (CannotGoOn e) {
            journal.add(e.fault());
        } catch (Stopped e) {
            if (cancelAsked()) {
                return true;
            }
            journal.add(new Event.Fault(Status.LOST, "a signal on the server stopped the agent", null));
        } catch (IOException | RuntimeException e) {
            e.printStackTrace(System.err);
            journal.add(new Event.Fault(Status.AGENT_FAILED, "the agent could not go on: " + e, null));
        }
        return false;
    }

    private void watchForCancel() {
        while (!awaitEnd(CANCEL_POLL_MILLIS)) {
            if (cancelAsked()) {
                processes.stop();
            }
        }
    }

    private boolean cancelAsked() {
        return Files.exists(folder.resolve(JobFiles.CANCEL));
    }

    private boolean awaitEnd(long millis) {
        try {
            return ended.await(millis, TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return true;
        }
    }
}
