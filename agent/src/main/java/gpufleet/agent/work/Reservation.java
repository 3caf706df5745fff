package gpufleet.agent.work;

import gpufleet.agent.host.Host;
import gpufleet.agent.host.Processes;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** The lead's hold on the checkout, as a part that Slurm runs sees it. It lasts while any part is queued or running. */
final class Reservation implements Closeable {
    /** Holds the commit, once the checkout is built. */
    private static final String READY = "ready";

    private static final Duration LATEST = Duration.ofMinutes(2);

    private final Path lead;
    private final Processes processes;
    private final Journal journal;

    Reservation(Path lead, Processes processes, Journal journal) {
        this.lead = lead;
        this.processes = processes;
        this.journal = journal;
    }

    static void sayReady(Path lead, String commit) throws IOException {
        Json.replace(lead.resolve(READY), commit);
    }

    /**
     * Waits for a shared file system to show the checkout as the login node left it, and returns its commit.
     *
     * @param pinned null for a shard, which goes by what was built
     */
    String await(@Nullable String pinned, Checkout checkout) throws IOException {
        long deadline = System.nanoTime() + LATEST.toNanos();
        while (true) {
            Path ready = lead.resolve(READY);
            String wanted = pinned != null ? pinned : Files.exists(ready) ? Files.readString(ready) : null;
            String found = checkout.head();
            if (isHeld() && found.equals(wanted)) {
                return found;
            } else if (deadline - System.nanoTime() < 0) {
                throw new CannotGoOn(
                        Status.SYNC_FAILED,
                        "on " + Host.NAME + " the checkout is not as the login node left it, at "
                                + Objects.requireNonNullElse(wanted, "the end of its build")
                                + "; REMOTE_PATH must be on a shared file system, and nobody may move it meanwhile");
            }
            processes.checkNotStopped();
            LockSupport.parkNanos(TimeUnit.SECONDS.toNanos(1));
        }
    }

    private boolean isHeld() {
        return Files.exists(lead.resolve(JobFiles.HOLD));
    }

    @Override
    public void close() throws IOException {
        journal.leftovers("a quick command", processes.endLeftovers());
        if (!isHeld()) {
            journal.add(CheckoutLock.OUSTED);
        }
    }
}
