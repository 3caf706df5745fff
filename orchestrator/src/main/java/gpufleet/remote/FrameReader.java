package gpufleet.remote;

import gpufleet.agent.util.ChunkOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.jspecify.annotations.Nullable;

/** Splits one stream into several files' bytes. Each follows a line with its number and size. */
public abstract class FrameReader extends ChunkOutputStream {
    private static final int MAX_HEADER_LENGTH = 40;

    private final StringBuilder header = new StringBuilder();
    private @Nullable OutputStream frame;
    private long remaining;
    private boolean closed;

    /** @throws IOException if that was not asked for */
    protected abstract OutputStream begin(int number) throws IOException;

    /** Follows the closing of each frame's stream. */
    protected void end(boolean whole) throws IOException {}

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) throws IOException {
        for (int at = offset; at < offset + length && !closed; ) {
            if (frame != null) {
                int count = (int) Math.min(remaining, offset + length - at);
                frame.write(bytes, at, count);
                remaining -= count;
                at += count;
            } else if (bytes[at++] != '\n' && header.length() < MAX_HEADER_LENGTH) {
                header.append((char) bytes[at - 1]);
            } else if (header.toString().matches("\\d{1,9} \\d{1,18}")) {
                remaining = Long.parseLong(header.substring(header.indexOf(" ") + 1));
                frame = begin(Integer.parseInt(header.substring(0, header.indexOf(" "))));
                header.setLength(0);
            } else {
                throw new IOException("it is not a file that was asked for");
            }
            if (remaining == 0) {
                endFrame();
            }
        }
    }

    @Override
    public synchronized void close() throws IOException {
        closed = true;
        endFrame();
    }

    private void endFrame() throws IOException {
        if (frame != null) {
            frame.close();
            frame = null;
            end(remaining == 0);
        }
    }
}
