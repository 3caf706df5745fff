package gpufleet.agent.host;

/** Unwinds the job once it has been told to stop. What was running then has no outcome. */
public final class JobStoppedException extends RuntimeException {
    JobStoppedException() {
        super("the job was stopped");
    }
}
