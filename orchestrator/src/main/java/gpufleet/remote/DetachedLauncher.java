package gpufleet.remote;

import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.model.Plan.Assignment;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Map;

/** Runs the agent as a process of its own session, which outlives the login. */
public final class DetachedLauncher implements Launcher {
    private static final int FEW_TESTS = 200;

    /** NFS may show a file's change a minute late. */
    private static final Duration LONGEST_WITHOUT_PULSE = Duration.ofSeconds(90);

    private final Scripts scripts;
    private final Assignment server;
    private String pulse = "none yet";
    private long pulseAt;

    public DetachedLauncher(JobFolder folder, Assignment server) {
        this.scripts = folder.scripts();
        this.server = server;
    }

    @Override
    public void start(Cargo cargo) throws IOException {
        start(cargo, "");
    }

    /** @param before bash to run once the job's folder is ready */
    void start(Cargo cargo, String before) throws IOException {
        String settings = Scripts.setting(Map.of(
                "few_tests", hasFewTests() ? "yes" : "",
                "rehearsal_json", "off".equals(System.getenv("GPUFLEET_CDS")) ? "" : Resources.text("rehearsal.json")));
        new Provisions(scripts, server, cargo)
                .launch(
                        "[ -L \"$job/claim\" ] && { echo started; exit 0; }",
                        before + settings + Resources.text("rehearse.sh") + Resources.text("start.sh"));
    }

    @Override
    public Liveness probe() throws IOException {
        String reply = String.join("\n", scripts.ask(Resources.text("liveness.sh") + Resources.text("probe.sh")));
        if (!reply.startsWith("pulse ")) {
            return new Liveness(reply.equals("alive"), reply);
        }
        pulseAt = reply.equals(pulse) ? pulseAt : System.nanoTime();
        pulse = reply;
        return new Liveness(
                System.nanoTime() - pulseAt < LONGEST_WITHOUT_PULSE.toNanos(),
                "the agent was started on another host of that name, and no longer gives any sign of life");
    }

    @Override
    public void cancel() throws IOException {
        scripts.upload("$job/" + JobFiles.CANCEL, InputStream.nullInputStream(), 0);
    }

    /** As far as the past tells. */
    private boolean hasFewTests() {
        Job job = server.job();
        return job.goal() != Job.Goal.TEST
                || !job.lists()
                || (!job.costs().isEmpty()
                        && job.costs().values().stream().mapToLong(Costs::tests).sum() < FEW_TESTS);
    }
}
