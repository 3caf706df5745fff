package gpufleet.store;

import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.StoredNames;
import gpufleet.model.Complete;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.RunResult;
import gpufleet.model.ServerState;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** One run's folder. Several controllers may have it open at once. */
public final class RunRecord {
    static final String PLAN = "plan.json";
    static final String TRIAGE = "triage.json";
    private static final String ATTENDED = "attended";

    private final Path folder;
    private final Plan plan;
    private final List<ServerRecord> servers = new CopyOnWriteArrayList<>();
    private final List<ServerState> states = new CopyOnWriteArrayList<>();

    /** The second jobs of a pool's members, or of a cluster. */
    @StoredNames("format jobs")
    record Heirs(int format, List<Assignment> jobs) implements Json.Stored {}

    @StoredNames("format failures")
    record Findings(int format, List<Triaged> failures) implements Json.Stored {}

    private RunRecord(Path folder, Plan plan) throws IOException {
        this.folder = folder;
        this.plan = plan;
        add(plan.servers());
        for (String group : groups()) {
            if (Files.exists(heirsFile(group))) {
                add(Complete.read(heirsFile(group), Heirs.class).jobs());
            }
        }
    }

    static RunRecord create(Path folder, Plan plan) throws IOException {
        Json.write(Files.createDirectories(folder).resolve(PLAN), plan);
        return new RunRecord(folder, plan);
    }

    static RunRecord open(Path folder) throws IOException {
        return new RunRecord(folder, plan(folder));
    }

    static Plan plan(Path folder) throws IOException {
        return Complete.read(folder.resolve(PLAN), Plan.class);
    }

    static boolean isRecorded(Path folder) {
        return Files.exists(folder.resolve(PLAN));
    }

    /** Findings that cannot be read can be made again, and cost the run nothing else. */
    public List<Triaged> triage() {
        try {
            return Complete.read(folder.resolve(TRIAGE), Findings.class).failures();
        } catch (IOException none) {
            return List.of();
        }
    }

    /** In place of what was known of the same tests. */
    public void addTriage(List<Triaged> found) throws IOException {
        Map<TestId, Triaged> all = new LinkedHashMap<>();
        Stream.concat(triage().stream(), found.stream()).forEach(each -> all.put(each.test(), each));
        Json.write(folder.resolve(TRIAGE), new Findings(Json.FORMAT, List.copyOf(all.values())));
    }

    /** Until it is closed, the run is not pruned. */
    public Closeable attend() throws IOException {
        FileChannel channel = FileChannel.open(
                folder.resolve(ATTENDED), StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE);
        try {
            channel.lock(0, 1, true);
        } catch (IOException e) {
            LoggerFactory.getLogger(RunRecord.class).debug("this file system has no locks", e);
        }
        return channel;
    }

    static boolean isAttended(Path folder) {
        try (FileChannel channel = FileChannel.open(folder.resolve(ATTENDED), StandardOpenOption.WRITE)) {
            return channel.tryLock(0, 1, false) == null;
        } catch (OverlappingFileLockException ours) {
            return true;
        } catch (IOException neverOrNoLocks) {
            return false;
        }
    }

    public Path folder() {
        return folder;
    }

    public Plan plan() {
        return plan;
    }

    /** One for each job: the plan's, and then those that inherit. */
    public List<ServerRecord> servers() {
        return servers;
    }

    /** The record of the server's job that made the log with this number. */
    public ServerRecord server(String name, int log) {
        return servers.stream()
                .filter(server -> server.state().name().equals(name))
                .filter(server -> server.state().job().firstLog() <= Math.max(0, log))
                .max(Comparator.comparingInt(server -> server.state().job().firstLog()))
                .orElseThrow();
    }

    /** It grows when a pool hands work over. */
    public List<ServerState> states() {
        return Collections.unmodifiableList(states);
    }

    public RunResult result() {
        return RunResult.of(plan, List.copyOf(states));
    }

    /** Records the second jobs of a pool or cluster, unless another controller was first, and returns those that stand. */
    public List<ServerRecord> handOver(List<Assignment> jobs) throws IOException {
        String group = Objects.requireNonNull(jobs.get(0).group());
        Path draft = Files.createTempFile(folder, "heirs", "");
        try {
            Json.write(draft, new Heirs(Json.FORMAT, jobs));
            Files.createLink(heirsFile(group), draft);
            return add(jobs);
        } catch (FileAlreadyExistsException e) {
            return add(Complete.read(heirsFile(group), Heirs.class).jobs());
        } finally {
            Files.delete(draft);
        }
    }

    /** Kept on disk, so that a server that cannot be told now is told by the next controller to reach it. */
    public void askToCancel() throws IOException {
        Files.writeString(folder.resolve("cancel"), "");
    }

    public boolean cancelAsked() {
        return Files.exists(folder.resolve("cancel"));
    }

    private List<ServerRecord> add(List<Assignment> jobs) throws IOException {
        List<ServerRecord> added = new ArrayList<>();
        for (Assignment job :
                jobs.stream().flatMap(each -> each.withParts().stream()).toList()) {
            added.add(new ServerRecord(folder.resolve("servers").resolve(job.folder()), job));
        }
        servers.addAll(added);
        states.addAll(added.stream().map(ServerRecord::state).toList());
        return added;
    }

    private List<String> groups() {
        return plan.servers().stream()
                .flatMap(server -> Stream.ofNullable(server.group()))
                .distinct()
                .toList();
    }

    private Path heirsFile(String group) {
        return folder.resolve("heirs-" + (groups().indexOf(group) + 1) + ".json");
    }
}
