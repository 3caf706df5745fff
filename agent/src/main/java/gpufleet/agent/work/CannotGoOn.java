package gpufleet.agent.work;

import gpufleet.agent.protocol.Event.Fault;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** Something about the server that ends the job before its tests. */
final class CannotGoOn extends IOException {
    private final Fault fault;

    CannotGoOn(Status status, String message) {
        this(status, message, null);
    }

    CannotGoOn(Status status, String message, @Nullable Log log) {
        super(message);
        this.fault = new Fault(status, message, log);
    }

    Fault fault() {
        return fault;
    }
}
