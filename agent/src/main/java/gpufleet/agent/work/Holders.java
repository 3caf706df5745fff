package gpufleet.agent.work;

import gpufleet.agent.protocol.Json;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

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
    private final Map<Holder, Long> firstSeen = new HashMap<>();
    private final List<Holder> dead = new ArrayList<>();
    private long beats;

    /** @param group jobs of one group hold the checkout together */
    record Holder(int format, String job, String group, String host, long pid, String scratch, long pulse)
            implements Json.Stored {}

    Holders(Path folder, Holder self) throws IOException {
        this.folder = Files.createDirectories(folder);
        this.self = self;
    }

    /** The jobs that are in the way. */
    List<String> rivals() throws IOException {
        List<String> rivals = new ArrayList<>();
        for (String name : Objects.requireNonNullElse(folder.toFile().list(), new String[0])) {
            Holder other = name.endsWith(SUFFIX) ? read(name) : self;
            if (other.group().equals(self.group())) {
                continue;
            }
            if (isAlive(other)) {
                rivals.add(other.job());
            } else if (!dead.contains(other)) {
                dead.add(other);
            }
        }
        return rivals;
    }

    boolean enter() throws IOException {
        Json.write(file(self.job()), self);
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
        if (!Files.exists(file(self.job()))) {
            return false;
        }
        Json.write(
                file(self.job()),
                new Holder(self.format(), self.job(), self.group(), self.host(), self.pid(), self.scratch(), ++beats));
        return true;
    }

    /** Returns whether we were still a holder. */
    boolean leave() throws IOException {
        return Files.deleteIfExists(file(self.job()));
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
            return new Holder(Json.FORMAT, job, job, "?", 0, "", 0);
        }
    }

    private Path file(String job) {
        return folder.resolve(job + SUFFIX);
    }
}
