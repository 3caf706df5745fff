package gpufleet.agent.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.JobFiles;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Says which logs are being written, for those who follow a job live. A line holds a log's number and its title when its command
 * starts, and the number alone when it has ended.
 */
final class LogIndex {
    private final Path file;
    private @Nullable OutputStream out;

    LogIndex(Path folder) {
        this.file = folder.resolve(JobFiles.LOG_INDEX);
    }

    void started(int number, String title) throws IOException {
        write(number + " " + title.replace('\n', ' '));
    }

    void ended(int number) throws IOException {
        write(Integer.toString(number));
    }

    synchronized void close() throws IOException {
        if (out != null) {
            out.close();
        }
    }

    private synchronized void write(String line) throws IOException {
        out = out == null ? new FileOutputStream(file.toFile(), true) : out;
        out.write((line + "\n").getBytes(UTF_8));
    }
}
