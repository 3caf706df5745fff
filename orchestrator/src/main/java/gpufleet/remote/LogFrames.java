package gpufleet.remote;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Reads what logs.sh sends: for each log a line with its number and size, and then its bytes. */
final class LogFrames extends OutputStream {
    private static final int LONGEST_HEADER = 40;

    private final List<Integer> asked;
    private final Map<Integer, byte[]> logs = new HashMap<>();
    private final ByteArrayOutputStream part = new ByteArrayOutputStream();
    private int number;
    private int remaining;

    LogFrames(List<Integer> asked) {
        this.asked = asked;
    }

    Map<Integer, byte[]> logs() {
        return logs;
    }

    @Override
    public void write(int b) throws IOException {
        if (remaining > 0) {
            part.write(b);
            if (--remaining == 0) {
                logs.put(number, part.toByteArray());
                part.reset();
            }
        } else if (b != '\n' && part.size() < LONGEST_HEADER) {
            part.write(b);
        } else {
            readHeader(part.toString(US_ASCII));
            part.reset();
        }
    }

    private void readHeader(String header) throws IOException {
        String[] fields = header.split(" ", 2);
        if (!header.matches("\\d{1,9} \\d{1,7}") || !asked.contains(Integer.valueOf(fields[0]))) {
            throw new IOException("it is not a log that was asked for");
        }
        number = Integer.parseInt(fields[0]);
        remaining = Integer.parseInt(fields[1]);
    }
}
