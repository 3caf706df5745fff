package gpufleet.connection;

import gpufleet.agent.protocol.JobStatus;
import java.io.IOException;

/** A server that cannot be used, with the reason in words for the user. */
public final class ServerException extends IOException {
    private final JobStatus status;

    public ServerException(JobStatus status, String message) {
        super(message);
        this.status = status;
    }

    public static ServerException linkLost(String how) {
        return new ServerException(JobStatus.UNREACHABLE, how);
    }

    public JobStatus status() {
        return status;
    }
}
