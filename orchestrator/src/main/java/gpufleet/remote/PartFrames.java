package gpufleet.remote;

import gpufleet.agent.protocol.Cluster;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads what parts.sh sends. A piece counts only up to a NUL, which is how NFS shows bytes that have not arrived yet. */
public final class PartFrames extends OutputStream {
    private static final byte MARK = 1;
    private static final int LONGEST_HEADER = 4;

    private final Set<Integer> wanted;
    private final Sinks sinks;
    private OutputStream sink = OutputStream.nullOutputStream();
    private @Nullable StringBuilder header;

    public interface Sinks {
        /** Closing it must drop an unfinished line, which is sent again next time. */
        OutputStream open(int part) throws IOException;
    }

    PartFrames(Set<Integer> wanted, Sinks sinks) {
        this.wanted = wanted;
        this.sinks = sinks;
    }

    @Override
    public void write(int b) throws IOException {
        write(new byte[] {(byte) b}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) throws IOException {
        int from = offset;
        for (int at = offset; at < offset + length; at++) {
            StringBuilder number = header;
            if (number != null) {
                readHeader(number, bytes[at]);
                from = at + 1;
            } else if (bytes[at] == MARK || bytes[at] == 0) {
                sink.write(bytes, from, at - from);
                endPiece();
                header = bytes[at] == MARK ? new StringBuilder() : null;
                from = at + 1;
            }
        }
        sink.write(bytes, from, offset + length - from);
    }

    private void readHeader(StringBuilder number, byte next) throws IOException {
        if (next >= '0' && next <= '9' && number.length() < LONGEST_HEADER) {
            number.append((char) next);
            return;
        }
        header = null;
        int part = number.isEmpty() ? Cluster.LEAD : Integer.parseInt(number.toString()) + Cluster.BUILD;
        if (next == '\n' && wanted.remove(part)) {
            sink = sinks.open(part);
        }
    }

    @Override
    public synchronized void close() throws IOException {
        wanted.clear();
        endPiece();
    }

    private void endPiece() throws IOException {
        sink.close();
        sink = OutputStream.nullOutputStream();
    }
}
