package gpufleet.agent.work;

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
final class Gate {
    private final CompletableFuture<Boolean> right = new CompletableFuture<>();
    private final List<File> holds = new ArrayList<>();

    /** Unwinds work that was planned from a list that has changed. None of its tests has run. */
    static final class Stale extends RuntimeException {}

    static Gate open() {
        Gate gate = new Gate();
        gate.decide(true);
        return gate;
    }

    /** Only the first call counts. A process whose hold cannot be lifted meets its time limit, which is not green. */
    synchronized void decide(boolean listsWereRight) {
        right.complete(listsWereRight);
        for (File hold : holds) {
            if (!(listsWereRight ? hold.delete() : hold.renameTo(new File(hold.getParent(), "gpufleet-stop")))) {
                System.err.println("cannot lift " + hold);
            }
        }
        holds.clear();
    }

    boolean isPending() {
        return !right.isDone();
    }

    /** @throws Stale once it is known that the lists were wrong */
    void pass() {
        if (!right.join()) {
            throw new Stale();
        }
    }

    /** While nothing is decided, makes the process with this TMPDIR wait before its first test. */
    synchronized void holdOrPass(Path scratch) throws IOException {
        if (isPending()) {
            holds.add(Files.createFile(scratch.resolve("gpufleet-hold")).toFile());
        } else {
            pass();
        }
    }
}
