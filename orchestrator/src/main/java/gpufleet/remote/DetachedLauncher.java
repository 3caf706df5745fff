package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Plan.Assignment;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the agent as a process of its own session, which outlives the login. */
public final class DetachedLauncher implements Launcher {
    private static final Logger LOG = LoggerFactory.getLogger(DetachedLauncher.class);
    private static final Pattern EXPANDS =
            Pattern.compile("^~[\\w.-]*(?:/|$)|\\$(?:\\{([A-Za-z_]\\w*)}|([A-Za-z_]\\w*))");

    private static final int FEW_TESTS = 200;

    private final JobFolder folder;
    private final Assignment server;

    /** Loaded on first use, so that only starting a job pays for it. */
    private static final class AgentJar {
        static final byte[] BYTES = Resources.bytes("gpufleet-agent.jar");
        static final String NAME = UUID.nameUUIDFromBytes(BYTES) + ".jar";

        private AgentJar() {}
    }

    public DetachedLauncher(JobFolder folder, Assignment server) {
        this.folder = folder;
        this.server = server;
    }

    @Override
    public void start(Packer packer) throws IOException {
        List<String> reply = tryToStart();
        if (reply.contains("need-agent")) {
            LOG.info("{}: uploading the agent {}", server.name(), AgentJar.NAME);
            folder.upload(
                    "$base/agent/" + AgentJar.NAME, new ByteArrayInputStream(AgentJar.BYTES), AgentJar.BYTES.length);
        }
        if (reply.contains("need-commit")) {
            sendCommit(packer, after("have ", reply));
        }
        if (!reply.contains("started") && !tryToStart().contains("started")) {
            throw new ServerProblem(Status.START_FAILED, "what was uploaded to ~/.gpufleet is not there");
        }
    }

    @Override
    public Liveness probe() throws IOException {
        List<String> reply = folder.ask("probe.sh", "", Map.of());
        return new Liveness(reply.equals(List.of("alive")), String.join("\n", reply));
    }

    @Override
    public void cancel() throws IOException {
        folder.upload("$job/" + JobFiles.CANCEL, InputStream.nullInputStream(), 0);
    }

    /** A path as a bash word in which a leading {@code ~} and plain variables expand, and nothing else does. */
    static String pathWord(String path) {
        StringBuilder word = new StringBuilder();
        Matcher expands = EXPANDS.matcher(path);
        int literal = 0;
        while (expands.find()) {
            String variable = expands.group(1) != null ? expands.group(1) : expands.group(2);
            word.append(expands.start() > literal ? Bash.quote(path.substring(literal, expands.start())) : "");
            word.append(variable == null ? expands.group() : "\"${" + variable + ":?is not set on the server}\"");
            literal = expands.end();
        }
        return word + Bash.quote(path.substring(literal));
    }

    private List<String> tryToStart() throws IOException {
        Source source = server.job().source();
        String paths = "checkout=" + pathWord(server.address().checkout()) + "\njava_setting="
                + pathWord(Objects.requireNonNullElse(server.address().java(), "")) + "\n";
        Map<String, String> variables = Map.of(
                "agent",
                AgentJar.NAME,
                "agent_size",
                Integer.toString(AgentJar.BYTES.length),
                "job_json",
                Json.text(server.job()),
                "sent_commit",
                source != null && source.sent() ? source.commit() : "",
                "setup",
                server.job().machine().setup(),
                "few_tests",
                hasFewTests() ? "yes" : "",
                "rehearsal_json",
                "off".equals(System.getenv("GPUFLEET_CDS")) ? "" : Resources.text("rehearsal.json"));
        List<String> reply = folder.ask(
                "start.sh", paths + Resources.text("find-java.sh") + Resources.text("rehearse.sh"), variables);
        List<String> noJava = after("no-java ", reply);
        if (!noJava.isEmpty()) {
            throw new ServerProblem(Status.NO_JAVA, noJava.get(0));
        }
        return reply;
    }

    /** As far as the past tells. */
    private boolean hasFewTests() {
        Job job = server.job();
        return job.goal() != Job.Goal.TEST
                || (!job.costs().isEmpty()
                        && job.costs().values().stream().mapToLong(Costs::tests).sum() < FEW_TESTS);
    }

    private void sendCommit(Packer packer, List<String> held) throws IOException {
        Path pack = Files.createTempFile("gpufleet", ".pack");
        try {
            List<String> cuts = packer.write(held, pack);
            if (!cuts.isEmpty()) {
                byte[] list = String.join("\n", cuts).getBytes(UTF_8);
                folder.upload("$job/" + JobFiles.SHALLOW, new ByteArrayInputStream(list), list.length);
            }
            LOG.info("{}: sending {} bytes of git objects", server.name(), Files.size(pack));
            try (InputStream content = Files.newInputStream(pack)) {
                folder.upload("$job/" + JobFiles.PACK, content, Files.size(pack));
            }
        } finally {
            Files.delete(pack);
        }
    }

    private static List<String> after(String prefix, List<String> reply) {
        return reply.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .toList();
    }
}
