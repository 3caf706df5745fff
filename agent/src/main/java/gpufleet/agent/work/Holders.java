package gpufleet.agent.work;

import gpufleet.agent.host.Host;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.StoredNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Who holds a checkout, as a file each. Over NFS the system's locks may fail or hold on one host alone, so this decides:
 * a job writes its file and then looks for rivals, and of two that do so at once, at least one sees the other.
 */
final class Holders {
    /** How long a holder on another host may go without a pulse. No two clocks are compared. */
    static final Duration SILENCE = Duration.ofMinutes(1);

    private static final String SUFFIX = ".json";

    private final Path folder;
    private final Holder self;
    private final Queue queue;
    private final Map<Holder, Long> firstSeen = new HashMap<>();
    private final List<Holder> dead = new ArrayList<>();
    private long beats;

    /**
     * @param pid 0 once a lead has left the checkout to its parts
     * @param slurm the name of a lead's jobs; while Slurm has any, the checkout is theirs
     */
    @StoredNames("format job host pid scratch pulse slurm")
    record Holder(
            int format,
            String job,
            String host,
            long pid,
            String scratch,
            long pulse,
            @Nullable String slurm) implements Json.Stored {
        static Holder of(String job, Scratch scratch, boolean leads) {
            return new Holder(
                    Json.FORMAT,
                    job,
                    Host.NAME,
                    ProcessHandle.current().pid(),
                    scratch.path().toString(),
                    0,
                    leads ? Cluster.jobName(job) : null);
        }

        Holder with(long otherPid, long otherPulse) {
            return new Holder(format, job, host, otherPid, scratch, otherPulse, slurm);
        }
    }

    interface Queue {
        boolean hasJobs(String name) throws IOException;
    }

    Holders(Path folder, Holder self, Queue queue) throws IOException {
        this.queue = queue;
        this.folder = Files.createDirectories(folder);
        this.self = self;
    }

    /** The jobs that are in the way. */
    List<String> rivals() throws IOException {
        List<String> rivals = new ArrayList<>();
        for (String name : Objects.requireNonNullElse(folder.toFile().list(), new String[0])) {
            Holder other = name.endsWith(SUFFIX) ? read(name) : self;
            if (other.job().equals(self.job())) {
                continue;
            }
            if ((other.pid() != 0 && isAlive(other)) || (other.slurm() != null && queue.hasJobs(other.slurm()))) {
                rivals.add(other.job());
            } else if (!dead.contains(other)) {
                dead.add(other);
            }
        }
        return rivals;
    }

    boolean enter() throws IOException {
        Json.write(file(), self);
        if (rivals().isEmpty()) {
            return true;
        }
        leave();
        return false;
    }

    /** Those that were found to have died holding it. Each stays on record until it is forgotten. */
    List<Holder> dead() {
        return List.copyOf(dead);
    }

    void forget(Holder holder) throws IOException {
        Files.deleteIfExists(file(holder.job()));
    }

    /** Returns false if another job has taken us for dead. */
    boolean pulse() throws IOException {
        if (!Files.exists(file())) {
            return false;
        }
        Json.write(file(), self.with(self.pid(), ++beats));
        return true;
    }

    /** Leaves the hold to Slurm's jobs. Returns whether we still had it. */
    boolean bequeath() throws IOException {
        boolean held = Files.exists(file());
        if (held) {
            Json.write(file(), self.with(0, beats));
        }
        return held;
    }

    Path file() {
        return file(self.job());
    }

    /** Returns whether we were still a holder. A file that cannot be removed is a dead holder's to the next job. */
    boolean leave() {
        boolean held = Files.exists(file());
        file().toFile().delete();
        return held;
    }

    private boolean isAlive(Holder other) {
        if (other.host().equals(self.host())) {
            return ProcessHandle.of(other.pid())
                    .flatMap(process -> process.info().commandLine())
                    .filter(words -> words.contains("/" + other.job() + " "))
                    .isPresent();
        }
        return System.nanoTime() - firstSeen.computeIfAbsent(other, key -> System.nanoTime()) < SILENCE.toNanos();
    }

    /** A file that cannot be read may be a live job's, so it is waited for like one on another host. */
    private Holder read(String name) {
        try {
            return Json.read(folder.resolve(name), Holder.class);
        } catch (IOException e) {
            String job = name.substring(0, name.length() - SUFFIX.length());
            return new Holder(Json.FORMAT, job, "?", -1, "", 0, null);
        }
    }

    private Path file(String job) {
        return folder.resolve(job + SUFFIX);
    }
}
