package gpufleet.store;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Complete;
import gpufleet.model.Contact;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.ServerState;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Optional;
import java.util.function.Consumer;

/**
 * The local copy of one server's journal, and its state. The copy has the server's bytes at the server's offsets, so a
 * copy that was cut or damaged is simply read again from its last good line, and two controllers that write it at once
 * write the same thing.
 */
public final class ServerRecord {

    private final Path folder;
    private final ServerState state;
    private long offset;

    ServerRecord(Path folder, Assignment assignment) throws IOException {
        this.folder = folder;
        this.state = new ServerState(assignment);
        if (Files.exists(contactFile())) {
            state.setContact(Complete.read(contactFile(), Contact.class));
        }
        if (Files.exists(journalFile())) {
            replay();
        }
    }

    public ServerState state() {
        return state;
    }

    /** Where the server's journal is to be read on from. */
    public synchronized long offset() {
        return offset;
    }

    /** Takes the server's journal from {@link #offset} on. Once it is closed, late bytes are dropped. */
    public OutputStream appender(Consumer<Event> listener) throws IOException {
        return new Appender(listener);
    }

    public void record(Contact contact) throws IOException {
        state.setContact(contact);
        Files.createDirectories(folder);
        Json.write(contactFile(), contact);
    }

    public Path log(int number) {
        return folder.resolve(JobFiles.log(number));
    }

    /** Whatever the server calls it, it stays below this folder. */
    public Path artifact(Event.Kept kept) {
        Path file = artifacts();
        for (String name : (kept.backend() + "/" + kept.suite() + "/" + kept.path()).split("/", -1)) {
            file = file.resolve(name.matches("\\.*") ? "_" : name.replaceAll("\\p{Cc}", "_"));
        }
        return file;
    }

    public Path artifacts() {
        return folder.resolve("artifacts");
    }

    private void replay() throws IOException {
        try (InputStream in = Files.newInputStream(journalFile())) {
            in.transferTo(new JournalLines() {
                private boolean damaged;

                @Override
                void accept(byte[] bytes, int from, int length) {
                    Optional<Event> event = damaged ? Optional.empty() : Complete.event(bytes, from, length);
                    damaged = event.isEmpty();
                    event.ifPresent(state::apply);
                    offset += damaged ? 0 : length;
                }
            });
        }
    }

    private Path journalFile() {
        return folder.resolve(JobFiles.JOURNAL);
    }

    private Path contactFile() {
        return folder.resolve("contact.json");
    }

    private final class Appender extends JournalLines {
        private final Consumer<Event> listener;
        private final OutputStream file;
        private boolean closed;

        Appender(Consumer<Event> listener) throws IOException {
            this.listener = listener;
            Files.createDirectories(folder);
            FileChannel copy = FileChannel.open(journalFile(), StandardOpenOption.CREATE, StandardOpenOption.WRITE);
            this.file = new BufferedOutputStream(Channels.newOutputStream(copy.position(offset)), 1 << 16);
        }

        @Override
        public void write(byte[] bytes, int from, int length) throws IOException {
            synchronized (ServerRecord.this) {
                if (!closed) {
                    super.write(bytes, from, length);
                    file.flush();
                }
            }
        }

        /** A line that is damaged on the server itself is passed over, and the run cannot be green. */
        @Override
        void accept(byte[] bytes, int from, int length) throws IOException {
            file.write(bytes, from, length);
            offset += length;
            Event event = Complete.event(bytes, from, length)
                    .orElseGet(() -> new Event.Fault(Status.AGENT_FAILED, "a line of its journal is damaged", null));
            state.apply(event);
            listener.accept(event);
        }

        @Override
        public void close() throws IOException {
            synchronized (ServerRecord.this) {
                closed = true;
                file.close();
            }
        }
    }
}
