package gpufleet.remote;

import gpufleet.model.Aside;
import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** A bash that is a process here, or at the far end of one. */
final class ProcessChannel implements Connection.Channel {
    private final Process process;
    private final Future<Integer> ended;

    ProcessChannel(ProcessBuilder builder, OutputStream out, OutputStream err) throws IOException {
        Process started = builder.start();
        Future<Long> errors = Aside.run(() -> started.getErrorStream().transferTo(err));
        this.process = started;
        this.ended = Aside.run(() -> {
            started.getInputStream().transferTo(out);
            errors.get();
            return started.waitFor();
        });
    }

    boolean isAlive() {
        return process.isAlive();
    }

    @Override
    public OutputStream input() {
        return process.getOutputStream();
    }

    @Override
    public OptionalInt await(Duration patience) throws InterruptedException {
        try {
            return OptionalInt.of(ended.get(patience.toMillis(), TimeUnit.MILLISECONDS));
        } catch (TimeoutException e) {
            return OptionalInt.empty();
        } catch (ExecutionException e) {
            return OptionalInt.of(-1);
        }
    }

    /** The streams are closed aside, since a blocked write would hold that up. */
    @Override
    public void close() {
        if (process.isAlive()) {
            process.descendants().forEach(ProcessHandle::destroy);
            process.toHandle().destroy();
        }
        Aside.close(process.getOutputStream());
    }
}
