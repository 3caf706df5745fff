package gpufleet.store;

import gpufleet.agent.protocol.Json;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.RunResult;
import gpufleet.model.ServerState;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/** One run's folder. Several controllers may have it open at once. */
public final class RunRecord {
    private static final String PLAN = "plan.json";

    private final Path folder;
    private final Plan plan;
    private final List<ServerRecord> servers = new ArrayList<>();

    private RunRecord(Path folder, Plan plan) throws IOException {
        this.folder = folder;
        this.plan = plan;
        for (Assignment server : plan.servers()) {
            servers.add(new ServerRecord(folder.resolve("servers").resolve(server.folder()), server));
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
        return Json.read(folder.resolve(PLAN), Plan.class);
    }

    static boolean isRecorded(Path folder) {
        return Files.exists(folder.resolve(PLAN));
    }

    public Path folder() {
        return folder;
    }

    public Plan plan() {
        return plan;
    }

    public List<ServerRecord> servers() {
        return servers;
    }

    public ServerRecord server(String name) {
        return servers.stream()
                .filter(server -> server.state().name().equals(name))
                .findFirst()
                .orElseThrow();
    }

    public List<ServerState> states() {
        return servers.stream().map(ServerRecord::state).toList();
    }

    public RunResult result() {
        return RunResult.of(plan, states());
    }

    /** Kept on disk, so that a server that cannot be told now is told by the next controller to reach it. */
    public void askToCancel() throws IOException {
        Files.writeString(folder.resolve("cancel"), "");
    }

    public boolean cancelAsked() {
        return Files.exists(folder.resolve("cancel"));
    }
}
