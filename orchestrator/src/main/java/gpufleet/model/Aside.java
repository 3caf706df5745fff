package gpufleet.model;

import java.io.Closeable;
import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** For work that may block for ever on a dead link, and so must not keep the program alive. */
public final class Aside {
    private Aside() {}

    public static <T> Future<T> run(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        start(task);
        return task;
    }

    public static void close(Closeable stream) {
        start(new FutureTask<>(() -> {
            stream.close();
            return true;
        }));
    }

    private static void start(Runnable task) {
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
    }
}
