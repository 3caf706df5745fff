package gpufleet.agent.host;

/** Unwinds the job once it has been told to stop. What was running then has no outcome. */
public final class Stopped extends RuntimeException {
    Stopped() {
        super("the job was stopped");
    }
}
