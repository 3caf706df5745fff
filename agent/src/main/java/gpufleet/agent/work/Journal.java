package gpufleet.agent.work;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.JournalFormat;
import java.io.Closeable;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.TreeSet;

/** The job's journal. Lines are only ever added, each in one write, so that any prefix of it is true. */
final class Journal implements Closeable {
    private final FileOutputStream out;
    private boolean torn;

    Journal(Path file) throws IOException {
        this.out = new FileOutputStream(file.toFile(), true);
    }

    synchronized void add(Event event) throws IOException {
        if (torn) {
            throw new IOException("an earlier write to the journal failed");
        }
        torn = true;
        out.write(JournalFormat.line(event).getBytes(UTF_8));
        torn = false;
    }

    void enter(Phase phase, String detail) throws IOException {
        add(new Event.Entered(System.currentTimeMillis(), phase, detail));
    }

    void notice(String text) throws IOException {
        add(new Event.Notice(text));
    }

    void leftovers(String who, List<String> programs) throws IOException {
        if (!programs.isEmpty()) {
            notice(who + " left processes running, which were ended: " + String.join(", ", new TreeSet<>(programs)));
        }
    }

    @Override
    public void close() throws IOException {
        out.close();
    }
}
