package gpufleet.model;

import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.StoredNames;
import gpufleet.agent.protocol.Words;
import org.jspecify.annotations.Nullable;

/**
 * What the controller knows of a job beyond its journal. It counts only while that journal has no end.
 *
 * @param status {@code RUNNING}, or what the last try to reach the job ran into
 * @param resultsLate true if Slurm is done with the job, while its journal may yet show an end; else null
 */
@StoredNames("format stage status message resultsLate")
public record Contact(
        int format,
        Stage stage,
        Status status,
        String message,
        @Nullable Boolean resultsLate) implements Json.Stored {
    public static final Contact NONE = new Contact(Json.FORMAT, Stage.NEW, Status.RUNNING, "", null);

    public static final Contact LATE =
            new Contact(Json.FORMAT, Stage.STARTED, Status.RUNNING, "ended, but its results are late", true);

    @StoredNames("new asked started given_up")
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
        return new Contact(format, next, Status.RUNNING, "", null);
    }

    public Contact failed(Status problem, String why) {
        return new Contact(format, stage, problem, why, null);
    }
}
