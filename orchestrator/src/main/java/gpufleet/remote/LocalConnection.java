package gpufleet.remote;

import java.io.IOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** This machine as a server. */
final class LocalConnection implements Connection {

    @Override
    public Channel start(OutputStream out, OutputStream err) throws IOException {
        ProcessBuilder builder = new ProcessBuilder("bash", "--norc", "-c", BOOTSTRAP);
        builder.environment().put("GPUFLEET_CONTROLLER_JAVA", System.getProperty("java.home") + "/bin/java");
        Process bash = builder.start();
        Future<Long> errors = Background.run(() -> bash.getErrorStream().transferTo(err));
        Future<Integer> ended = Background.run(() -> {
            bash.getInputStream().transferTo(out);
            errors.get();
            return bash.waitFor();
        });
        return new Channel() {
            @Override
            public OutputStream input() {
                return bash.getOutputStream();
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

            @Override
            public void close() {
                bash.descendants().forEach(ProcessHandle::destroy);
                bash.destroy();
            }
        };
    }

    @Override
    public void close() {}
}
