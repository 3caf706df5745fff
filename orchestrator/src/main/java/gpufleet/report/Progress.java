package gpufleet.report;

import gpufleet.agent.protocol.Event;
import gpufleet.model.ServerState;

/** Shows a run while it goes. It is called from each server's own thread, after the state has changed. */
public interface Progress extends AutoCloseable {
    Progress SILENT = new Progress() {};

    default void heard(ServerState server, Event event) {}

    default void contactChanged(ServerState server) {}

    /** A line that a live display can do without. */
    default void note(String text) {}

    /** A line of the controller's own. */
    default void say(String text) {}

    @Override
    default void close() {}
}
