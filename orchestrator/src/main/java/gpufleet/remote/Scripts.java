package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Bash;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Runs our scripts on a server, each knowing where one job's folder is. */
final class Scripts {
    private static final int LONGEST_ANSWER = 32 << 20;

    private final Connection connection;
    private final String preamble;

    Scripts(Connection connection, String job) {
        this.connection = connection;
        this.preamble = "job_name=" + Bash.quote(job) + "\n" + Resources.text("common.sh");
    }

    String preamble() {
        return preamble;
    }

    /** Lines of bash that set these variables. */
    static String setting(Map<String, String> variables) {
        StringBuilder text = new StringBuilder();
        new TreeMap<>(variables).forEach((variable, value) -> text.append(variable + "=" + Bash.quote(value) + "\n"));
        return text.toString();
    }

    /** Starts a script whose input stays open until it is closed. */
    Script start(String text, OutputStream sink) throws IOException {
        return new Script(connection, preamble + text, null, sink);
    }

    void run(String text, OutputStream sink) throws IOException {
        // Bash reads the first script a byte at a time, and a job can be megabytes. The braces keep a cut one from
        // running.
        byte[] whole = ("{\n" + preamble + text + "\n}").getBytes(UTF_8);
        Script.run(connection, "eval \"$(cat)\"", new ByteArrayInputStream(whole), sink);
    }

    /** Runs a script and returns its lines. */
    List<String> ask(String text) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream() {
            @Override
            public synchronized void write(byte[] bytes, int offset, int length) {
                if (size() > LONGEST_ANSWER) {
                    throw new IllegalStateException("the answer has no end");
                }
                super.write(bytes, offset, length);
            }
        };
        run(text, out);
        return out.toString(UTF_8).lines().toList();
    }

    /** @param target a path below {@code $base} or {@code $job} */
    void upload(String target, InputStream content, long size) throws IOException {
        Script.run(
                connection, preamble + "receive \"" + target + "\" " + size, content, OutputStream.nullOutputStream());
    }

    void upload(String target, Path file) throws IOException {
        try (InputStream content = Files.newInputStream(file)) {
            upload(target, content, Files.size(file));
        }
    }

    /** The rest of each line that starts with the prefix. */
    static List<String> after(String prefix, List<String> reply) {
        return reply.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .toList();
    }
}
