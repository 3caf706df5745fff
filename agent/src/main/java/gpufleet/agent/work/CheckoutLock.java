package gpufleet.agent.work;

import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Status;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/** Gives one run at a time the checkout, and clears what a job that died there left behind. */
final class CheckoutLock implements Closeable {
    static final Event.Fault OUSTED = new Event.Fault(
            Status.AGENT_FAILED,
            "it lost its hold on the checkout, so another run may have changed what was tested",
            null);

    private static final long PAUSE_NANOS = 200_000_000;
    private static final Duration PULSE = Holders.SILENCE.dividedBy(12);

    /** What a git that was killed leaves, and every later one trips over. */
    private static final List<String> GIT_LOCKS = List.of(
            "index",
            "HEAD",
            "config",
            "shallow",
            "packed-refs",
            "refs/stash",
            "refs/gpufleet/tested",
            "refs/gpufleet/fetched");

    private final Path stateFolder;
    private final FileChannel channel;
    private final Holders holders;
    private final Holders.Holder self;
    private final Processes processes;
    private final Journal journal;
    private boolean locked;
    private boolean held;
    private boolean reserved;

    CheckoutLock(Path stateFolder, Holders.Holder self, Processes processes, Journal journal, Slurm slurm)
            throws IOException {
        this.stateFolder = stateFolder;
        this.self = self;
        this.processes = processes;
        this.journal = journal;
        this.holders = new Holders(stateFolder.resolve("holders"), self, slurm::hasJobs);
        this.channel =
                FileChannel.open(stateFolder.resolve("lock"), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
    }

    void acquire() throws IOException {
        String told = "";
        while (!held) {
            boolean first = lockOnThisHost();
            List<String> rivals = holders.rivals();
            held = first && rivals.isEmpty() && holders.enter();
            if (!rivals.isEmpty() && !rivals.contains(told)) {
                told = rivals.get(0);
                journal.enter(Phase.WAIT, told);
            }
            if (!held) {
                processes.checkNotStopped();
                LockSupport.parkNanos(ThreadLocalRandom.current().nextLong(PAUSE_NANOS / 2, PAUSE_NANOS));
            }
        }
        new Thread(this::keep, "checkout").start();
        for (Holders.Holder dead : holders.dead()) {
            if (dead.pid() == 0) {
                holders.forget(dead);
            } else {
                clearAfter(dead);
            }
        }
    }

    /** Keeps the checkout for the jobs that Slurm is about to get. They, and the controller, find the hold through the link. */
    synchronized void reserve(Path link) throws IOException {
        Files.createSymbolicLink(link, holders.file());
        reserved = true;
    }

    /** The system's lock also keeps out jobs whose processes we cannot see. Where it fails, the holders' files must do. */
    private boolean lockOnThisHost() {
        try {
            locked = locked || channel.tryLock() != null;
        } catch (IOException unsupported) {
            locked = true;
        }
        return locked;
    }

    private void clearAfter(Holders.Holder dead) throws IOException {
        // Its commands may still be writing to the checkout.
        Processes.endLeftoversOf(dead.job());
        if (dead.host().equals(self.host())) {
            Scratch.removeLeftover(dead.scratch());
        }
        for (String name : GIT_LOCKS) {
            Files.deleteIfExists(stateFolder.resolveSibling(name + ".lock"));
        }
        holders.forget(dead);
        journal.notice("run " + dead.job() + " had died in this checkout; what it left was cleared");
    }

    private void keep() {
        do {
            LockSupport.parkNanos(PULSE.toNanos());
        } while (pulse());
    }

    private synchronized boolean pulse() {
        try {
            if (held && !holders.pulse()) {
                processes.stop();
                return false;
            }
        } catch (IOException e) {
            System.err.println("cannot renew the hold on the checkout: " + e);
        }
        return held;
    }

    @Override
    public synchronized void close() throws IOException {
        try (channel) {
            List<String> left = processes.endLeftovers();
            boolean ousted = !(reserved ? holders.bequeath() : holders.leave()) && held;
            held = false;
            if (ousted) {
                journal.add(OUSTED);
            }
            journal.leftovers("a quick command", left);
        }
    }
}
