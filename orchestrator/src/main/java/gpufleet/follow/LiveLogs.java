package gpufleet.follow;

import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ChunkOutputStream;
import gpufleet.agent.util.LineSplitter;
import gpufleet.connection.Connection;
import gpufleet.remote.ConnectionFactory;
import gpufleet.remote.FrameReader;
import gpufleet.remote.JobFolder;
import gpufleet.remote.JobScripts;
import gpufleet.remote.Resources;
import gpufleet.state.JobState;
import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;

/** Copies the logs of one job's builds and tests, a line at a time, while they are written. */
public final class LiveLogs {
    private static final int MAX_LINE_BYTES = 1 << 16;

    private final JobState job;
    private final Predicate<String> wanted;
    private final BiConsumer<String, String> reader;
    private final Tail index = new Tail(JobFiles.LOG_INDEX, this::readIndex);
    private final Map<String, Tail> open = new LinkedHashMap<>();
    private final List<String> ended = new ArrayList<>();
    private boolean complete;

    private static final class Tail {
        final String file;
        final LineSplitter lines;
        long offset;

        Tail(String file, Consumer<String> reader) {
            this.file = file;
            this.lines = new LineSplitter(MAX_LINE_BYTES, reader);
        }
    }

    /**
     * @param wanted takes a log's title, such as {@code build compile} or {@code cuda/unit test_gemm.py}
     * @param reader takes that title and a line
     */
    public LiveLogs(JobState job, Predicate<String> wanted, BiConsumer<String, String> reader) {
        this.job = job;
        this.wanted = wanted;
        this.reader = reader;
    }

    public void poll(ConnectionFactory connections) throws IOException {
        if (complete || !job.started()) {
            return;
        }
        boolean last = job.stopped();
        try (Connection connection = connections.open(job.serverJob().address())) {
            JobScripts scripts = new JobFolder(connection, job.serverJob()).scripts();
            copy(scripts, List.of(index));
            copy(scripts, List.copyOf(open.values()));
        }
        for (String number : last ? List.copyOf(open.keySet()) : ended) {
            Tail log = open.remove(number);
            if (log != null) {
                log.lines.close();
            }
        }
        ended.clear();
        complete = last;
    }

    private void readIndex(String line) {
        String[] words = line.split(" ", 2);
        if (words.length == 1) {
            ended.add(words[0]);
        } else if (words[0].matches("\\d{1,9}") && wanted.test(words[1])) {
            open.put(
                    words[0],
                    new Tail(JobFiles.log(Integer.parseInt(words[0])), text -> reader.accept(words[1], text)));
        }
    }

    private static void copy(JobScripts scripts, List<Tail> tails) throws IOException {
        if (tails.isEmpty()) {
            return;
        }
        String given = "files=("
                + Bash.join(tails.stream().map(tail -> tail.file).toList()) + ")\noffsets=("
                + Bash.join(
                        tails.stream().map(tail -> Long.toString(tail.offset)).toList()) + ")\n";
        try (FrameReader frames = new FrameReader() {
            @Override
            protected OutputStream begin(int number) throws IOException {
                if (number >= tails.size()) {
                    throw new IOException("it is not a file that was asked for");
                }
                Tail tail = tails.get(number);
                return new ChunkOutputStream() {
                    @Override
                    public void write(byte[] bytes, int from, int length) throws IOException {
                        tail.offset += length;
                        tail.lines.write(bytes, from, length);
                    }
                };
            }
        }) {
            scripts.run(given + Resources.text("tails.sh"), frames);
        }
    }
}
