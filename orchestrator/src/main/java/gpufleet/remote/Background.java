package gpufleet.remote;

import java.util.concurrent.Callable;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;

/** For work that may block for ever on a dead link, and so must not keep the program alive. */
final class Background {
    private Background() {}

    static <T> Future<T> run(Callable<T> work) {
        FutureTask<T> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setDaemon(true);
        thread.start();
        return task;
    }
}
