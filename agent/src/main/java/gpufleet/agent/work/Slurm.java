package gpufleet.agent.work;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.host.Command;
import gpufleet.agent.host.Meter;
import gpufleet.agent.host.Processes;
import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Job;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Slurm's commands on a login node, after the server's set-up, which may have to load them. */
final class Slurm {
    private static final Duration LIMIT = Duration.ofMinutes(10);
    private static final Duration BETWEEN_QUERIES = Duration.ofSeconds(15);

    private final String prelude;
    private final Path dir;
    private final Processes processes;
    private final Map<String, Long> seenAt = new HashMap<>();

    record Reply(boolean ok, List<String> lines, String complaint) {}

    Slurm(Job job, Path dir, Processes processes) {
        this.prelude = Bash.prelude(job.machine().setup(), " 2>/dev/null") + Cluster.PLAIN_TOOLS;
        this.dir = dir;
        this.processes = processes;
    }

    /** Whether any job of that name may still run. If Slurm cannot say, one may. */
    boolean hasJobs(String name) throws IOException {
        Long at = seenAt.get(name);
        if (at != null && System.nanoTime() - at < BETWEEN_QUERIES.toNanos()) {
            return true;
        }
        Reply queue = run(Cluster.query(List.of(name)), Map.of());
        boolean has = !queue.ok()
                || queue.lines().stream()
                        .map(line -> line.split("\\|", -1))
                        .anyMatch(row -> row.length < 3 || !Cluster.hasEnded(row[2]));
        if (has) {
            seenAt.put(name, System.nanoTime());
        }
        return has;
    }

    Reply run(String command, Map<String, String> env) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        ByteArrayOutputStream err = new ByteArrayOutputStream();
        Exit exit = processes.run(new Command(prelude + command, dir, env, LIMIT, () -> 0, new Meter()), out, err);
        String said = err.toString(UTF_8).strip();
        return new Reply(exit.ok(), out.toString(UTF_8).lines().toList(), said.isEmpty() ? exit.describe() : said);
    }
}
