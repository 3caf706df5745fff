package gpufleet.remote;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Starts, probes and stops one job on its server. */
public interface Launcher {

    /** Starting a job twice is harmless. */
    void start(Packer packer) throws IOException;

    Liveness probe() throws IOException;

    /** Asks the job to stop, even if it has not started yet. Its journal says when it has. */
    void cancel() throws IOException;

    /** @param why if it is not alive, what the server can say of that */
    record Liveness(boolean alive, String why) {}

    /** Packs the pinned commit for a server that cannot fetch it. */
    interface Packer {
        /** Leaves out what the {@code held} commits contain. Returns the commits at which the history is cut off. */
        List<String> write(List<String> held, Path file) throws IOException;
    }
}
