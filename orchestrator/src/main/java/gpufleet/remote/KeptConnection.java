package gpufleet.remote;

import gpufleet.connection.Connection;
import java.io.IOException;
import java.io.OutputStream;

/** A connection that its users share, and that only its owner closes. */
record KeptConnection(Connection shared) implements Connection {
    @Override
    public Channel start(OutputStream out, OutputStream err) throws IOException {
        return shared.start(out, err);
    }

    @Override
    public int runOnTerminal(String command) throws IOException {
        return shared.runOnTerminal(command);
    }

    @Override
    public boolean isOpen() {
        return shared.isOpen();
    }

    @Override
    public void close() {}
}
