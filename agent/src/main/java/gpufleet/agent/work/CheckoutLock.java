package gpufleet.agent.work;

import gpufleet.agent.host.Processes;
import gpufleet.agent.protocol.Event.Phase;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Gives one job at a time the checkout. The system drops the lock when its agent dies. */
final class CheckoutLock implements Closeable {
    private static final Duration PAUSE = Duration.ofMillis(200);

    private final FileChannel channel;
    private final String job;
    private final Processes processes;
    private final Journal journal;

    /** A file of its own, since closing any channel on the lock file would release the lock. */
    private final Path holder;

    CheckoutLock(Path stateFolder, String job, Processes processes, Journal journal) throws IOException {
        this.processes = processes;
        this.journal = journal;
        this.job = job;
        this.holder = stateFolder.resolve("holder");
        this.channel =
                FileChannel.open(stateFolder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    }

    void acquire() throws IOException {
        String told = "";
        while (channel.tryLock() == null) {
            String other = holder();
            if (!other.isEmpty() && !other.equals(told)) {
                journal.enter(Phase.WAIT, other);
                told = other;
            }
            processes.checkNotStopped();
            LockSupport.parkNanos(PAUSE.toNanos());
        }
        String killed = holder();
        if (!killed.isEmpty()) {
            // Its commands may still be writing to the checkout.
            Processes.endLeftoversOf(killed);
        }
        Files.writeString(holder, job);
    }

    private String holder() {
        try {
            return Files.readString(holder);
        } catch (IOException nobody) {
            return "";
        }
    }

    @Override
    public void close() throws IOException {
        try (channel) {
            List<String> left = processes.endLeftovers();
            if (holder().equals(job)) {
                Files.delete(holder);
            }
            journal.leftovers("a quick command", left);
        }
    }
}
