package gpufleet.agent.protocol;

/** A server's part in a run: fine, or one word for what went wrong. */
public enum Status {
    OK,
    RUNNING,
    CANCELLED,
    UNREACHABLE,
    HOST_KEY_REFUSED,
    LOGIN_REFUSED,
    NO_JAVA,
    START_FAILED,
    SYNC_FAILED,
    SETUP_FAILED,
    BUILD_FAILED,
    NOT_BUILT,
    GPU_FAULT,
    GPU_BUSY,
    GPU_UNUSED,
    DISK_FULL,
    AGENT_FAILED,
    LOST;

    @Override
    public String toString() {
        return Words.of(this);
    }
}
