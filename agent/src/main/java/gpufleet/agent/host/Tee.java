package gpufleet.agent.host;

import gpufleet.agent.util.ChunkOutputStream;
import java.io.IOException;
import java.io.OutputStream;

/** Writes to two streams until it is closed. Bytes that a stray child sends later are dropped. */
public final class Tee extends ChunkOutputStream {
    private final OutputStream first;
    private final OutputStream second;
    private boolean closed;

    public Tee(OutputStream first, OutputStream second) {
        this.first = first;
        this.second = second;
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) throws IOException {
        if (!closed) {
            first.write(bytes, offset, length);
            second.write(bytes, offset, length);
        }
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        try (first) {
            second.close();
        }
    }
}
