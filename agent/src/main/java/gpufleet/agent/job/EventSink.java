package gpufleet.agent.job;

import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Phase;
import java.io.IOException;
import java.util.List;
import java.util.TreeSet;

/** Takes a job's events, from any thread. */
public interface EventSink {
    void add(JournalEvent event) throws IOException;

    default void enter(Phase phase, String detail) throws IOException {
        add(new JournalEvent.Entered(System.currentTimeMillis(), phase, detail));
    }

    default void notice(String text) throws IOException {
        add(new JournalEvent.Notice(text));
    }

    default void leftovers(String who, List<String> programs) throws IOException {
        if (!programs.isEmpty()) {
            notice(who + " left processes running, which were ended: " + String.join(", ", new TreeSet<>(programs)));
        }
    }
}
