package gpufleet.agent.work;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.host.Mask;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Stopped;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;

/** A job's life: however it goes, short of SIGKILL or a full disk, its journal says why and ends. */
public final class Agent {
    private static final long CANCEL_POLL_MILLIS = 200;
    private static final int POLLS_A_PULSE = 5;
    private static final long TIME_TO_TIDY_SECONDS = 20;

    private final Folders folders;
    private final Path checkout;
    private final Processes processes;
    private final CountDownLatch ended = new CountDownLatch(1);

    public Agent(Folders folders, Path checkout) {
        this.folders = folders;
        this.checkout = checkout;
        this.processes = new Processes(folders.name());
    }

    /** Returns whether nothing went wrong round the tests. On that depends whether Slurm starts a build's shards. */
    public boolean run() throws IOException {
        try (Journal journal = new Journal(folders.own().resolve(JobFiles.JOURNAL), new Mask())) {
            journal.add(new Event.Started(Json.FORMAT, System.currentTimeMillis(), checkout.toString()));
            new Thread(() -> attend(journal), "attendant").start();
            boolean cancelled = work(journal);
            journal.add(new Event.Ended(System.currentTimeMillis(), cancelled));
            return !cancelled && !journal.hasFault();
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
            if (folders.cancelAsked()) {
                return true;
            }
            Files.createDirectories(folders.own().resolve(JobFiles.LOGS));
            new JobRun(job(journal.mask()), folders, checkout, processes, journal).run();
        } catch (Stopped e) {
            if (folders.cancelAsked()) {
                return true;
            }
            journal.add(new Event.Fault(Status.LOST, whyStopped(), null));
        } catch (IOException | RuntimeException e) {
            journal.add(Disks.faultIn(e).orElseGet(() -> unforeseen(e, journal.mask())));
        }
        return false;
    }

    private static Event.Fault unforeseen(Exception e, Mask mask) {
        StringWriter trace = new StringWriter();
        e.printStackTrace(new PrintWriter(trace));
        System.err.print(mask.field("text", trace.toString()));
        return new Event.Fault(Status.AGENT_FAILED, "the agent could not go on: " + e, null);
    }

    private Job job(Mask mask) throws IOException {
        Map<String, String> env = System.getenv();
        for (Map.Entry<String, String> variable : env.entrySet()) {
            // Beside a password, a user's name is no secret.
            boolean justAName = variable.getKey().equals(Secrets.FORK_USER) && env.containsKey(Secrets.FORK_PASSWORD);
            if (variable.getKey().startsWith(Secrets.PREFIX) && !justAName) {
                mask.add(variable.getValue());
            }
        }
        Path file = folders.job().resolve(JobFiles.JOB);
        Job job = Json.read(
                file, new Secrets(env).revealInJson(Files.readString(file)).getBytes(UTF_8), Job.class);
        return folders.isPart()
                ? job.part(Cluster.partNamed(String.valueOf(folders.own().getFileName())))
                : job;
    }

    private void attend(Journal journal) {
        for (long polls = 1; !awaitEnd(CANCEL_POLL_MILLIS); polls++) {
            if (folders.cancelAsked()) {
                processes.stop();
            }
            try {
                if (polls % POLLS_A_PULSE == 0) {
                    Files.writeString(folders.own().resolve(JobFiles.PULSE), Long.toString(polls));
                    journal.save();
                }
            } catch (IOException e) {
                // The journal's next line meets the same trouble, and ends the job.
                System.err.println(e);
            }
        }
    }

    /** Slurm writes why it ends a job into that job's output. */
    private String whyStopped() throws IOException {
        Path log = Path.of(folders.own() + ".log");
        return (folders.isPart() && Files.exists(log) ? new String(Files.readAllBytes(log), UTF_8) : "")
                .lines()
                .filter(line -> line.contains("*** JOB "))
                .findFirst()
                .map(line -> "Slurm ended the job: " + line.replaceAll(".*\\*\\*\\* (JOB .*?) \\*\\*\\*.*", "$1"))
                .orElse("a signal on the server stopped the agent");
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
