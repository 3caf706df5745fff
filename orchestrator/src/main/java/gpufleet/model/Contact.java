package gpufleet.model;

import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.Words;

/**
 * What the controller knows of a job beyond its journal. It counts only while that journal has no end.
 *
 * @param status {@code RUNNING}, or what the last try to reach the job ran into
 */
public record Contact(int format, Stage stage, Status status, String message) implements Json.Stored {
    public static final Contact NONE = new Contact(Json.FORMAT, Stage.NEW, Status.RUNNING, "");

    /** The message of a job that Slurm is done with, while its journal may yet show an end. */
    public static final String LATE = "ended, but its results are late";

    public enum Stage {
        NEW,
        /** A start was sent, and may have worked. Sending it again is harmless. */
        ASKED,
        /** It must not be started again, even if the server has lost its folder. */
        STARTED,
        /** It never started, and a later attach must not start it. */
        GIVEN_UP;

        @Override
        public String toString() {
            return Words.of(this);
        }
    }

    public Contact reached(Stage next) {
        return new Contact(format, next, Status.RUNNING, "");
    }

    public Contact failed(Status problem, String why) {
        return new Contact(format, stage, problem, why);
    }
}
