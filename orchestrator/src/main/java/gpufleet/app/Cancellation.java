package gpufleet.app;

import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/** Lets a front end stop whatever the application is doing on the servers. */
public final class Cancellation {
    private final AtomicReference<@Nullable Runnable> action = new AtomicReference<>();

    /** Returns false if there is nothing to stop, or that has been asked for already. */
    public boolean cancel() {
        Runnable stop = action.getAndSet(null);
        if (stop != null) {
            stop.run();
        }
        return stop != null;
    }

    void onCancel(Runnable stop) {
        action.set(stop);
    }
}
