package gpufleet.remote;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Secrets;
import gpufleet.model.Plan.Assignment;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.stream.Collectors;

/** Starts a lead on a login node, which submits the job's parts; and then reads, and stops, those parts. */
public final class SlurmLauncher implements Launcher {
    private final Scripts scripts;
    private final Assignment lead;
    private final DetachedLauncher agent;
    private final Supplier<Secrets> secrets;

    public SlurmLauncher(JobFolder folder, Assignment lead, Supplier<Secrets> secrets) {
        this.scripts = folder.scripts();
        this.lead = lead;
        this.agent = new DetachedLauncher(folder, lead);
        this.secrets = secrets;
    }

    public static String jobName(Assignment lead) {
        return Cluster.jobName(lead.jobFolder());
    }

    @Override
    public void start(Cargo cargo) throws IOException {
        // The script is a file, so it holds no secret. The jobs inherit those from the lead.
        String batch = scripts.preamble()
                + Lookup.script(lead.address(), lead.job().machine(), "", Secrets.NONE)
                + Resources.text("batch.sh");
        agent.start(cargo, Scripts.setting(Map.of("batch", batch)) + Resources.text("submit.sh"));
    }

    /** Of the lead. {@link Queues} says how its parts are. */
    @Override
    public Liveness probe() throws IOException {
        return agent.probe();
    }

    @Override
    public void cancel() throws IOException {
        agent.cancel();
        // If that fails, the parts find the file and end, and a later try removes them from the queue.
        slurm(Cluster.cancel(jobName(lead)) + " || true");
    }

    /**
     * Gives up the checkout.
     *
     * @param cancel whether a part may still be in the queue
     */
    public void release(boolean cancel) throws IOException {
        String unhold = "rm -f -- \"$(readlink \"$job/" + JobFiles.HOLD + "\")\"";
        if (cancel) {
            String scancel = Cluster.cancel(jobName(lead));
            // Without Slurm's commands, nothing can have been submitted. scancel can fail on a job that is just
            // starting.
            slurm("! command -v scancel >/dev/null || " + scancel + " || { sleep 2; " + scancel + "; } || exit\n"
                    + unhold);
        } else {
            scripts.ask(unhold);
        }
    }

    /**
     * Copies what is new in the parts' journals.
     *
     * @param offsets by part
     */
    public void read(Map<Integer, Long> offsets, PartFrames.Sinks sinks) throws IOException {
        String known = offsets.entrySet().stream()
                .map(part -> "[" + (part.getKey() - Cluster.BUILD) + "]=" + part.getValue())
                .collect(Collectors.joining(" "));
        try (PartFrames frames = new PartFrames(new HashSet<>(offsets.keySet()), sinks)) {
            scripts.run("offsets=(" + known + ")\n" + Resources.text("parts.sh"), frames);
        }
    }

    /** The end of what a part, or Slurm on its behalf, wrote outside its journal. */
    public String lastWords(Cluster part) throws IOException {
        return String.join("\n", scripts.ask("tail -n 3 \"$job/" + part.folder() + ".log\" 2>/dev/null; true"));
    }

    List<String> slurm(String command) throws IOException {
        return scripts.ask(Lookup.script(lead.address(), lead.job().machine(), "", secrets.get())
                + "slurm() { cd \"$checkout\" 2>/dev/null; { eval \"$setup\"; } >/dev/null 2>&1; set +eux; }; slurm\n"
                + Cluster.PLAIN_TOOLS + command);
    }
}
