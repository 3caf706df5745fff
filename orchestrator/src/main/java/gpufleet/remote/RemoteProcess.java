package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.util.ChunkOutputStream;
import gpufleet.agent.util.Tasks;
import gpufleet.connection.Connection;
import gpufleet.connection.ServerException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InterruptedIOException;
import java.io.OutputStream;
import java.time.Duration;
import java.util.OptionalInt;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** A bash script that runs on a server. Whatever the login prints comes before a marker, and is dropped. */
public final class RemoteProcess implements AutoCloseable {
    private static final String MARKER = "\0gpufleet\n";
    private static final int MAX_ERROR_BYTES = 4096;

    /** The status of a program that has lost the reader of its output. */
    private static final int BROKEN_PIPE = 128 + 13;

    /** A dead link can look like a quiet one for ever, so this is kept here and not left to SSH. */
    private static final Duration MAX_SILENCE = Duration.ofSeconds(60);

    private final ByteArrayOutputStream errors = new ByteArrayOutputStream();
    private final Connection.Channel channel;
    private volatile Future<?> sending;
    private volatile long activeAt = System.nanoTime();
    private volatile boolean begun;
    private volatile @Nullable IOException sinkFailure;

    /** @param input null to hold the script's input open until {@link #close} */
    RemoteProcess(Connection connection, String text, @Nullable InputStream input, OutputStream sink)
            throws IOException {
        this(connection, text, input, sink, OutputStream.nullOutputStream());
    }

    private RemoteProcess(
            Connection connection, String text, @Nullable InputStream input, OutputStream sink, OutputStream errorSink)
            throws IOException {
        this.channel = connection.start(new AfterMarker(sink), new Errors(errorSink));
        this.sending = Tasks.submit(() -> send("printf '\\0gpufleet\\n'\n" + text + "\0", input));
    }

    /** Runs a script to its end, which must be a good one. */
    static void run(Connection connection, String text, InputStream input, OutputStream sink) throws IOException {
        try (RemoteProcess script = new RemoteProcess(connection, text, input, sink)) {
            while (!script.endsWithin(Duration.ofSeconds(1))) {
                if (System.nanoTime() - script.activeAt > MAX_SILENCE.toNanos()) {
                    connection.close();
                    throw ServerException.linkLost("it has been silent for " + MAX_SILENCE.toSeconds() + " s");
                }
            }
        }
    }

    /** Runs a command of the user's, for however long it takes, and returns its exit status. */
    static int runForStatus(Connection connection, String text, InputStream input, OutputStream out, OutputStream err)
            throws IOException {
        // A server gives no status for a process that a signal has ended, but a shell that waits for it does.
        try (RemoteProcess script = new RemoteProcess(connection, "(" + text + "); exit", input, out, err)) {
            OptionalInt status = OptionalInt.empty();
            while (status.isEmpty()) {
                status = script.channel.await(Duration.ofMillis(100));
                if (script.sinkFailure != null) {
                    return BROKEN_PIPE;
                }
            }
            if (status.getAsInt() < 0 || !script.begun || !connection.isOpen()) {
                throw ServerException.linkLost("the link broke");
            }
            return status.getAsInt();
        } catch (InterruptedException e) {
            throw new InterruptedIOException();
        }
    }

    /** Ends the input of a script whose input is held open. */
    public void endInput() {
        Future<?> earlier = sending;
        sending = Tasks.submit(() -> {
            earlier.get();
            return send("", InputStream.nullInputStream());
        });
    }

    /** Adds to the input of a script whose input is held open. A link that is stuck does not hold the caller up. */
    public void send(String text) {
        Future<?> earlier = sending;
        sending = Tasks.submit(() -> {
            earlier.get();
            return send(text, null);
        });
    }

    /** @throws IOException if it has ended badly, or its sink has failed */
    public boolean endsWithin(Duration timeout) throws IOException {
        OptionalInt status;
        try {
            status = channel.await(timeout);
        } catch (InterruptedException e) {
            throw new InterruptedIOException();
        }
        IOException failure = sinkFailure;
        if (failure != null) {
            throw failure;
        }
        if (status.isEmpty() || (status.getAsInt() == 0 && begun)) {
            return status.isPresent();
        }
        // Above 128 it was a signal, as when Ctrl-C reaches a local script.
        if (status.getAsInt() < 0 || status.getAsInt() > 128) {
            throw ServerException.linkLost("the link broke");
        }
        String output = errors.toString(UTF_8).strip();
        throw new ServerException(
                output.contains("No space left") || output.contains("quota exceeded")
                        ? JobStatus.DISK_FULL
                        : JobStatus.START_FAILED,
                (begun ? "a command on it failed" : "its login does not run bash")
                        + (output.isEmpty() ? " (exit status " + status.getAsInt() + ")" : ": " + output));
    }

    @Override
    public void close() {
        sending.cancel(true);
        channel.close();
    }

    private boolean send(String text, @Nullable InputStream input) throws IOException {
        OutputStream to = channel.input();
        to.write(text.getBytes(UTF_8));
        to.flush();
        if (input != null) {
            byte[] buffer = new byte[1 << 15];
            for (int count = input.read(buffer); count >= 0; count = input.read(buffer)) {
                to.write(buffer, 0, count);
                if (input.available() == 0) {
                    to.flush();
                }
                activeAt = System.nanoTime();
            }
            to.close();
        }
        return true;
    }

    private final class AfterMarker extends ChunkOutputStream {
        private final OutputStream sink;
        private int matched;

        AfterMarker(OutputStream sink) {
            this.sink = sink;
        }

        /** JSch would swallow the sink's exception, so it is kept for the caller. */
        @Override
        public void write(byte[] bytes, int offset, int length) {
            activeAt = System.nanoTime();
            int at = offset;
            for (; !begun && at < offset + length; at++) {
                matched = bytes[at] == MARKER.charAt(matched) ? matched + 1 : bytes[at] == 0 ? 1 : 0;
                begun = matched == MARKER.length();
            }
            try {
                if (sinkFailure == null) {
                    sink.write(bytes, at, offset + length - at);
                }
            } catch (IOException | RuntimeException e) {
                sinkFailure = new IOException("cannot keep what it sent, on this machine: " + e.getMessage(), e);
            }
        }
    }

    private final class Errors extends ChunkOutputStream {
        private final OutputStream sink;

        Errors(OutputStream sink) {
            this.sink = sink;
        }

        @Override
        public void write(byte[] bytes, int offset, int length) throws IOException {
            errors.write(bytes, offset, Math.max(0, Math.min(length, MAX_ERROR_BYTES - errors.size())));
            sink.write(bytes, offset, length);
        }
    }
}
