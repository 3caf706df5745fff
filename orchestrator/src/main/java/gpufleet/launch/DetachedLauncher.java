package gpufleet.launch;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.SuiteTimings;
import gpufleet.model.Plan.ServerJob;
import gpufleet.remote.JobFolder;
import gpufleet.remote.JobScripts;
import gpufleet.remote.Resources;
import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Map;

/** Runs the agent as a process of its own session, which outlives the login. */
public final class DetachedLauncher implements Launcher {
    private static final int FEW_TESTS = 200;

    /** NFS may show a file's change a minute late. */
    private static final Duration HEARTBEAT_TIMEOUT = Duration.ofSeconds(90);

    private final JobScripts scripts;
    private final ServerJob server;
    private String heartbeat = "none yet";
    private long heartbeatAt;

    public DetachedLauncher(JobFolder folder, ServerJob server) {
        this.scripts = folder.scripts();
        this.server = server;
    }

    @Override
    public void start(Inputs inputs) throws IOException {
        start(inputs, "");
    }

    /** @param before bash to run once the job's folder is ready */
    public void start(Inputs inputs, String before) throws IOException {
        String settings = JobScripts.assignments(Map.of(
                "few_tests", hasFewTests() ? "yes" : "",
                "rehearsal_json", "off".equals(System.getenv("GPUFLEET_CDS")) ? "" : Resources.text("rehearsal.json")));
        new Provisioner(scripts, server, inputs)
                .launch(
                        "[ -L \"$job/claim\" ] && { echo started; exit 0; }",
                        before + settings + Resources.text("rehearse.sh") + Resources.text("start.sh"));
    }

    @Override
    public Liveness probe() throws IOException {
        String reply = String.join("\n", scripts.query(Resources.text("liveness.sh") + Resources.text("probe.sh")));
        if (!reply.startsWith("pulse ")) {
            return new Liveness(reply.equals("alive"), reply);
        }
        heartbeatAt = reply.equals(heartbeat) ? heartbeatAt : System.nanoTime();
        heartbeat = reply;
        return new Liveness(
                System.nanoTime() - heartbeatAt < HEARTBEAT_TIMEOUT.toNanos(),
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
                || !job.listsTests()
                || (!job.timings().isEmpty()
                        && job.timings().values().stream()
                                        .mapToLong(SuiteTimings::tests)
                                        .sum()
                                < FEW_TESTS);
    }
}
