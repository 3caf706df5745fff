package gpufleet.remote;

import gpufleet.agent.protocol.JobFiles;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads what logs.sh sends: for each file a line with its number and size, and then its bytes. Each arrives whole or not at all. */
final class LogFrames extends OutputStream {
    private static final int LONGEST_HEADER = 40;

    private final Map<Integer, Path> targets;
    private final StringBuilder header = new StringBuilder();
    private @Nullable Arrival arrival;
    private int remaining;

    private record Arrival(Path target, Path draft, OutputStream out) {}

    LogFrames(Map<Integer, Path> targets) {
        this.targets = targets;
    }

    @Override
    public void write(int b) throws IOException {
        write(new byte[] {(byte) b}, 0, 1);
    }

    @Override
    public synchronized void write(byte[] bytes, int offset, int length) throws IOException {
        for (int at = offset; at < offset + length; ) {
            if (arrival != null) {
                int count = Math.min(remaining, offset + length - at);
                arrival.out().write(bytes, at, count);
                remaining -= count;
                at += count;
            } else if (bytes[at++] != '\n' && header.length() < LONGEST_HEADER) {
                header.append((char) bytes[at - 1]);
            } else {
                arrival = begin(header.toString());
                header.setLength(0);
            }
            if (arrival != null && remaining == 0) {
                arrival.out().close();
                Files.move(arrival.draft(), arrival.target(), StandardCopyOption.ATOMIC_MOVE);
                arrival = null;
            }
        }
    }

    @Override
    public synchronized void close() throws IOException {
        if (arrival != null) {
            arrival.out().close();
            Files.deleteIfExists(arrival.draft());
        }
    }

    private Arrival begin(String line) throws IOException {
        String[] fields = line.split(" ", 2);
        Path target = line.matches("\\d{1,9} \\d{1,9}") ? targets.get(Integer.valueOf(fields[0])) : null;
        if (target == null || Integer.parseInt(fields[1]) > JobFiles.LARGEST) {
            throw new IOException("it is not a file that was asked for");
        }
        remaining = Integer.parseInt(fields[1]);
        Path draft =
                Files.createTempFile(Files.createDirectories(Objects.requireNonNull(target.getParent())), "part", "");
        return new Arrival(target, draft, Files.newOutputStream(draft));
    }
}
