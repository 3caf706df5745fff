package gpufleet.agent.work;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.host.Mask;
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
    private final Mask mask;
    private boolean torn;
    private boolean hasFault;
    private volatile boolean unsaved;

    Journal(Path file, Mask mask) throws IOException {
        this.mask = mask;
        this.out = new FileOutputStream(file.toFile(), true);
    }

    synchronized void add(Event event) throws IOException {
        if (torn) {
            throw new IOException("an earlier write to the journal failed");
        }
        hasFault |= event instanceof Event.Fault;
        torn = true;
        out.write(JournalFormat.line(event, mask::field).getBytes(UTF_8));
        torn = false;
        unsaved = true;
    }

    synchronized boolean hasFault() {
        return hasFault;
    }

    Mask mask() {
        return mask;
    }

    /** Makes the lines so far outlast a power cut, and show on other hosts. */
    void save() throws IOException {
        if (unsaved) {
            unsaved = false;
            out.getFD().sync();
        }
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
        try (out) {
            save();
        }
    }
}
