package gpufleet.agent.work;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The lead's last step: hands the build and the shards to Slurm, all or none. */
final class Submission {

    private final Cluster cluster;
    private final Folders folders;
    private final Slurm slurm;
    private final String name;

    /** @param slurm whose commands are not cut off when the job is stopped, since half a submission must be taken back */
    Submission(Job job, Folders folders, Slurm slurm) {

        this.cluster = Objects.requireNonNull(job.cluster());
        this.folders = folders;
        this.slurm = slurm;
        this.name = Cluster.jobName(folders.name());
    }

    Event.Submitted submit(boolean withBuild) throws IOException {
        boolean whole = false;
        try {
            String build = withBuild
                    ? sbatch(cluster.buildOptions(), List.of("--output=build.log", "batch.sh", "build"))
                    : null;
            String array = cluster.shards().isEmpty() ? null : submitArray(build);
            whole = !folders.cancelAsked();
            return new Event.Submitted(build, array);
        } finally {
            if (!whole) {
                // By name, since an sbatch that timed out may have got through.
                slurm.run(Cluster.cancel(name), Map.of());
            }
        }
    }

    private String submitArray(@Nullable String build) throws IOException {
        List<Integer> shards = cluster.shards();
        int last = shards.get(shards.size() - 1);
        String indexes = last == shards.size() - 1
                ? "0-" + last
                : shards.stream().map(Object::toString).collect(Collectors.joining(","));
        List<String> ours = new ArrayList<>(List.of("--array=" + indexes, "--output=shard-%a.log"));
        ours.addAll(build == null ? List.of() : List.of("--dependency=afterok:" + build, "--kill-on-invalid-dep=yes"));
        ours.add("batch.sh");
        return sbatch(cluster.options(), ours);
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
                "--chdir=" + folders.job()));
        words.addAll(ours);
        Map<String, String> secrets = new HashMap<>(System.getenv());
        secrets.keySet().removeIf(variable -> !variable.startsWith(Secrets.PREFIX));
        // The jobs must not pass for this command's leftovers, or take the login node's cards for a grant.
        String script =
                "unset GPUFLEET_MARK CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES SBATCH_WAIT SBATCH_ARRAY_INX\ncd "
                        + Bash.quote(folders.job().toString()) + " && " + Bash.join(words);
        Slurm.Reply reply = slurm.run(script, secrets);
        return reply.lines().stream()
                .filter(line -> reply.ok() && line.matches("\\d+(;.*)?"))
                .map(line -> line.replaceFirst(";.*", ""))
                .findFirst()
                .orElseThrow(
                        () -> new CannotGoOn(Status.START_FAILED, "Slurm did not take the job: " + reply.complaint()));
    }
}
