package gpufleet.app;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Lets a front end stop whatever the application is doing on the servers. */
public final class Cancellation {
    private final AtomicReference<@Nullable Runnable> action = new AtomicReference<>();

    private volatile boolean ignored;

    /** From now on, Ctrl-C is meant for a command that shares our terminal. */
    public void ignore() {
        ignored = true;
    }

    /** Returns false if there is nothing to stop, or that has been asked for already. */
    public boolean cancel() {
        if (ignored) {
            return true;
        }
        Runnable stop = action.getAndSet(null);
        if (stop != null) {
            stop.run();
        }
        return stop != null;
    }

    void clear() {
        action.set(null);
    }

    void onCancel(Runnable stop) {
        action.set(stop);
    }
}
