package gpufleet.remote;

import gpufleet.agent.protocol.Status;
import java.io.IOException;

/** A server that cannot be used, with the reason in words for the user. */
public final class ServerProblem extends IOException {
    private final Status status;

    public ServerProblem(Status status, String message) {
        super(message);
        this.status = status;
    }

    static ServerProblem linkLost(String how) {
        return new ServerProblem(Status.UNREACHABLE, how);
    }

    public Status status() {
        return status;
    }
}
