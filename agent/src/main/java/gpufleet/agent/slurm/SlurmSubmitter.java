package gpufleet.agent.slurm;

import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.SlurmSpec;
import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The submitter's last step: hands the build and the shards to Slurm, all or none. */
public final class SlurmSubmitter {

    private final SlurmSpec spec;
    private final JobPaths paths;
    private final SlurmCommands slurm;
    private final String name;

    /** @param slurm whose commands are not cut off when the job is stopped, since half a submission must be taken back */
    public SlurmSubmitter(Job job, JobPaths paths, SlurmCommands slurm) {

        this.spec = Objects.requireNonNull(job.slurm());
        this.paths = paths;
        this.slurm = slurm;
        this.name = SlurmSpec.jobName(paths.name());
    }

    /** @param checkout the one that the submitter holds for them */
    public JournalEvent.Submitted submit(boolean withBuild, Path checkout) throws IOException {
        boolean submitted = false;
        try {
            String build = withBuild
                    ? sbatch(
                            spec.buildOptions(),
                            List.of("--output=build.log", "batch.sh", checkout.toString(), "build"))
                    : null;
            String array = spec.shards().isEmpty() ? null : submitArray(build, checkout);
            submitted = !paths.cancelAsked();
            return new JournalEvent.Submitted(build, array);
        } finally {
            if (!submitted) {
                // By name, since an sbatch that timed out may have got through.
                slurm.run(SlurmSpec.scancelCommand(name), Map.of());
            }
        }
    }

    private String submitArray(@Nullable String build, Path checkout) throws IOException {
        List<Integer> shards = spec.shards();
        int last = shards.get(shards.size() - 1);
        String indexes = last == shards.size() - 1
                ? "0-" + last
                : shards.stream().map(Object::toString).collect(Collectors.joining(","));
        List<String> ours = new ArrayList<>(List.of("--array=" + indexes, "--output=shard-%a.log"));
        ours.addAll(build == null ? List.of() : List.of("--dependency=afterok:" + build, "--kill-on-invalid-dep=yes"));
        ours.addAll(List.of("batch.sh", checkout.toString()));
        return sbatch(spec.options(), ours);
    }

    /** Of two options the later wins, so ours come last. Returns the job's id. */
    private String sbatch(List<String> users, List<String> ours) throws IOException {
        List<String> words = new ArrayList<>(List.of("sbatch"));
        words.addAll(users);
        words.addAll(List.of(
                "--parsable",
                "--no-requeue",
                "--export=ALL",
                "--open-mode=append",
                "--job-name=" + name,
                "--chdir=" + paths.job()));
        words.addAll(ours);
        Map<String, String> secrets = new HashMap<>(System.getenv());
        secrets.keySet().removeIf(variable -> !variable.startsWith(Secrets.PREFIX));
        // The jobs must not pass for this command's leftovers, or take the login node's GPUs for a grant.
        String script =
                "unset GPUFLEET_MARK CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SBATCH_WAIT SBATCH_ARRAY_INX\ncd "
                        + Bash.quote(paths.job().toString()) + " && " + Bash.join(words);
        SlurmCommands.Reply reply = slurm.run(script, secrets);
        String[] idAndCluster = reply.lines().stream()
                .filter(line -> reply.ok() && line.matches("\\d+(;.*)?"))
                .findFirst()
                .orElseThrow(() -> new JobAbortedException(
                        JobStatus.START_FAILED, "Slurm did not take the job: " + reply.errorText()))
                .split(";", 2);
        if (idAndCluster.length > 1 && !slurm.shows(name)) {
            slurm.run(SlurmSpec.scancelCommand(name) + " " + Bash.quote("--clusters=" + idAndCluster[1]), Map.of());
            throw new JobAbortedException(
                    JobStatus.START_FAILED,
                    "the job went to the cluster " + idAndCluster[1]
                            + ", where squeue does not look, and was taken back; export SBATCH_CLUSTERS in SETUP in place of --clusters");
        }
        return idAndCluster[0];
    }
}
