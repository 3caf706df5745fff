package gpufleet.follow;

import gpufleet.agent.protocol.JournalEvent;
import gpufleet.state.JobState;
import gpufleet.state.SlurmSubmission;

/** Shows a run while it goes. It is called from each server's own thread, after the state has changed. */
public interface ProgressListener extends AutoCloseable {
    ProgressListener SILENT = new ProgressListener() {};

    default void onEvent(JobState server, JournalEvent event) {}

    default void onLaunchState(JobState server) {}

    /** @param problem why the cluster's queue could not be read; empty if it was */
    default void onClusterPolled(SlurmSubmission submission, String problem) {}

    /** A line of the controller's own. */
    default void message(String text) {}

    @Override
    default void close() {}
}
