package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.model.Plan.Assignment;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The files of one job on its server. */
public final class JobFolder {
    private final Connection connection;
    private final String preamble;

    /** Servers may share a home, so the folder's name holds the server's. */
    public JobFolder(Connection connection, Assignment server) {
        this.connection = connection;
        this.preamble = "job_name=" + Bash.quote(server.job().run() + "-" + server.folder()) + "\n"
                + Resources.text("common.sh");
    }

    /** Streams the journal from the offset, and goes on as it grows. */
    public Script follow(long offset, OutputStream sink) throws IOException {
        return new Script(connection, script("follow.sh", Map.of("from", Long.toString(offset + 1))), null, sink);
    }

    /** Copies the journal from the offset, as far as it goes now. */
    public void read(long offset, OutputStream sink) throws IOException {
        String journal = "\"$job/" + JobFiles.JOURNAL + "\"";
        String text = preamble + "[ ! -f " + journal + " ] || tail -c +" + (offset + 1) + " " + journal;
        Script.run(connection, text, InputStream.nullInputStream(), sink);
    }

    /** Copies those of the logs and artifacts that still exist, each by its number to a file here. */
    public void fetch(Map<Integer, Path> files) throws IOException {
        String list =
                String.join(" ", files.keySet().stream().map(Object::toString).toList());
        try (LogFrames frames = new LogFrames(files)) {
            Script.run(connection, script("logs.sh", Map.of("numbers", list)), InputStream.nullInputStream(), frames);
        }
    }

    /** Tells the job to start nothing more. */
    public void sayEnough() throws IOException {
        upload("$job/" + JobFiles.ENOUGH, InputStream.nullInputStream(), 0);
    }

    /** @param target a path below our folder in the home, or below {@code $job} */
    void upload(String target, InputStream content, long size) throws IOException {
        String text = preamble + "receive \"" + target + "\" " + size;
        Script.run(connection, text, content, OutputStream.nullOutputStream());
    }

    /**
     * Runs one of our scripts and returns its lines.
     *
     * @param shell lines to run before it
     */
    List<String> ask(String name, String shell, Map<String, String> variables) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        // Bash reads the first script a byte at a time, and a job can be megabytes. The braces keep a cut one from
        // running.
        byte[] text = ("{\n" + shell + script(name, variables) + "\n}").getBytes(UTF_8);
        Script.run(connection, "eval \"$(cat)\"", new ByteArrayInputStream(text), out);
        return out.toString(UTF_8).lines().toList();
    }

    private String script(String name, Map<String, String> variables) {
        StringBuilder text = new StringBuilder(preamble);
        new TreeMap<>(variables).forEach((variable, value) -> text.append(variable + "=" + Bash.quote(value) + "\n"));
        return text + Resources.text(name);
    }
}
