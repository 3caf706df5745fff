package gpufleet.remote;

import gpufleet.agent.protocol.Cluster;
import gpufleet.model.Address;
import gpufleet.model.Plan.Assignment;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Asks Slurm how a run's jobs are: once for all of them behind one login, and less often the longer nothing changes. */
public final class Queues {
    private static final Duration SHORTEST_PAUSE = Duration.ofSeconds(5);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(60);

    private final Map<List<String>, Queue> queues = new ConcurrentHashMap<>();

    /** One job or array element. */
    public record Row(String state, String nodes, String reason) {}

    /**
     * One answer.
     *
     * @param at when it was asked for, by {@link System#nanoTime}
     * @param failure empty unless Slurm gave none, which says nothing of any job
     */
    public record View(long at, Map<String, Row> rows, String failure) {
        public Optional<Row> of(Assignment lead, int part) {
            return Optional.ofNullable(
                    rows.get(SlurmLauncher.jobName(lead) + "|" + (part == Cluster.BUILD ? "N/A" : part)));
        }
    }

    /** @param leads all that the run has, or may come to have */
    public Queues(List<Assignment> leads) {
        for (Assignment lead : leads) {
            List<String> names = queues.computeIfAbsent(login(lead), key -> new Queue()).names;
            names.add(SlurmLauncher.jobName(lead));
            names.add(SlurmLauncher.jobName(lead) + Assignment.SECOND);
        }
    }

    /**
     * The latest answer, or a new one if that is due.
     *
     * @param since an answer from before this cannot know the caller's jobs
     * @param hurry whether someone is waiting for them to stop
     */
    public View view(Assignment lead, SlurmLauncher launcher, long since, boolean hurry) throws IOException {
        return Objects.requireNonNull(queues.get(login(lead))).view(launcher, since, hurry);
    }

    private static List<String> login(Assignment lead) {
        Address address = lead.address();
        return List.of(
                address.host(),
                String.valueOf(address.user()),
                String.valueOf(address.sshConfig()),
                lead.job().machine().setup());
    }

    private static final class Queue {
        final List<String> names = new ArrayList<>();
        private @Nullable View latest;
        private Duration pause = SHORTEST_PAUSE;

        synchronized View view(SlurmLauncher launcher, long since, boolean hurry) throws IOException {
            View old = latest;
            Duration wait = hurry ? SHORTEST_PAUSE.dividedBy(2) : pause;
            if (old != null && old.at() - since >= 0 && System.nanoTime() - old.at() < wait.toNanos()) {
                return old;
            }
            View view = ask(launcher);
            boolean same = old != null && view.rows().equals(old.rows());
            pause = same ? Collections.min(List.of(pause.multipliedBy(3).dividedBy(2), LONGEST_PAUSE)) : SHORTEST_PAUSE;
            latest = view;
            return view;
        }

        private View ask(SlurmLauncher launcher) throws IOException {
            long at = System.nanoTime();
            List<String> reply = launcher.slurm("within 45 " + Cluster.query(names) + "; echo \"status $?\"");
            Map<String, Row> rows = new HashMap<>();
            for (String line : reply) {
                String[] fields = line.split("\\|", 5);
                if (fields.length == 5) {
                    rows.put(fields[0] + "|" + fields[1], new Row(fields[2], fields[3], fields[4]));
                }
            }
            return reply.contains("status 0")
                    ? new View(at, rows, "")
                    : new View(at, Map.of(), String.join("; ", reply));
        }
    }
}
