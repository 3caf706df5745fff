package gpufleet.agent.util;

import java.io.IOException;
import java.io.OutputStream;

/** A stream that need only say how it takes an array of bytes. */
public abstract class ChunkOutputStream extends OutputStream {
    @Override
    public final void write(int b) throws IOException {
        write(new byte[] {(byte) b}, 0, 1);
    }
}
