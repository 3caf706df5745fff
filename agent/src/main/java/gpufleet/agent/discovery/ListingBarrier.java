package gpufleet.agent.discovery;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/**
 * Holds back all tests until the lists from which their work was planned are known to be today's. A process that can
 * wait starts meanwhile, so a framework's slow start is paid once and not twice in a row.
 */
public final class ListingBarrier {
    private final CompletableFuture<Boolean> listingsMatch = new CompletableFuture<>();
    private final List<File> holds = new ArrayList<>();

    /** Unwinds work that was planned from a list that has changed. None of its tests has run. */
    public static final class StaleListingException extends RuntimeException {}

    public static ListingBarrier open() {
        ListingBarrier barrier = new ListingBarrier();
        barrier.release(true);
        return barrier;
    }

    /** Only the first call counts. A process whose hold cannot be lifted meets its time limit, which is not green. */
    public synchronized void release(boolean matched) {
        listingsMatch.complete(matched);
        for (File hold : holds) {
            if (!(matched ? hold.delete() : hold.renameTo(new File(hold.getParent(), "gpufleet-stop")))) {
                System.err.println("cannot lift " + hold);
            }
        }
        holds.clear();
    }

    public boolean isPending() {
        return !listingsMatch.isDone();
    }

    /** @throws StaleListingException once it is known that the lists were wrong */
    public void await() {
        if (!listingsMatch.join()) {
            throw new StaleListingException();
        }
    }

    /** While nothing is decided, makes the process with this TMPDIR wait before its first test. */
    public synchronized void holdOrAwait(Path tempDir) throws IOException {
        if (isPending()) {
            holds.add(Files.createFile(tempDir.resolve("gpufleet-hold")).toFile());
        } else {
            await();
        }
    }
}
