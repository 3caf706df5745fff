package gpufleet.agent.work;

import gpufleet.agent.gpu.Slots;
import gpufleet.agent.gpu.Slots.Lease;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * Starts work in order, as cards and locks come free. Work that waits for cards is not overtaken, so a large request
 * cannot starve; work that waits for a lock is.
 */
final class Dispatcher {
    private final Deque<Work> waiting;
    private final Slots slots;
    private final BooleanSupplier enough;

    interface Worker {
        void run(Work work, Lease lease) throws IOException;
    }

    private record Turn(Work work, Lease lease) {}

    /** @param work all of which could fit the slots */
    Dispatcher(List<Work> work, Slots slots, BooleanSupplier enough) {
        this.waiting = new ArrayDeque<>(work);
        this.slots = slots;
        this.enough = enough;
    }

    void run(int jobs, Worker worker) {
        CompletableFuture<?>[] threads = IntStream.range(0, Math.min(jobs, waiting.size()))
                .mapToObj(i -> CompletableFuture.runAsync(() -> serve(worker), task -> new Thread(task).start()))
                .toArray(CompletableFuture<?>[]::new);
        try {
            CompletableFuture.allOf(threads).join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof RuntimeException cause ? cause : e;
        }
    }

    private void serve(Worker worker) {
        try {
            for (Optional<Turn> turn = next(); turn.isPresent(); turn = next()) {
                worker.run(turn.get().work(), turn.get().lease());
                done(turn.get().lease());
            }
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        } finally {
            abandon();
        }
    }

    private synchronized Optional<Turn> next() throws InterruptedException {
        while (!waiting.isEmpty() && !enough.getAsBoolean()) {
            for (Iterator<Work> queue = waiting.iterator(); queue.hasNext(); ) {
                Work work = queue.next();
                Optional<Lease> lease = slots.take(work.demand());
                if (lease.isPresent()) {
                    queue.remove();
                    return Optional.of(new Turn(work, lease.get()));
                } else if (!slots.lockedOut(work.demand())) {
                    break;
                }
            }
            wait();
        }
        return Optional.empty();
    }

    private synchronized void done(Lease lease) {
        slots.giveBack(lease);
        notifyAll();
    }

    /** When one thread breaks, the others start nothing more. */
    private synchronized void abandon() {
        waiting.clear();
        notifyAll();
    }
}
