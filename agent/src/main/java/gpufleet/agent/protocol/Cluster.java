package gpufleet.agent.protocol;

import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * How a job goes through Slurm. An agent on the login node, the lead, syncs the checkout and submits the other parts: the
 * build, and an array of shards. All of them read the lead's job, and each has a folder and a journal within the lead's.
 *
 * @param options for the array's sbatch
 * @param shards the array's indexes
 * @param wave 1, or 2 for what is submitted once more
 * @param part {@link #LEAD}, {@link #BUILD} or a shard's index
 */
@StoredNames("options buildOptions shards wave part")
public record Cluster(List<String> options, List<String> buildOptions, List<Integer> shards, int wave, int part) {
    public static final int LEAD = -2;
    public static final int BUILD = -1;

    /** The most that Slurm's default MaxArraySize allows, rounded. */
    public static final int MOST_SHARDS = 1000;

    /** A user's own defaults could hide our jobs from squeue, or keep scancel from them. */
    public static final String PLAIN_TOOLS = "unset ${!SQUEUE_*} ${!SCANCEL_*}\n";

    private static final String SHARD = "shard-";
    private static final int LOGS_A_PART = 490_000;

    /** A job in any other state, even one that Slurm gains later, may still run. */
    private static final Set<String> ENDED = Set.of(
            "BOOT_FAIL",
            "CANCELLED",
            "COMPLETED",
            "DEADLINE",
            "FAILED",
            "NODE_FAIL",
            "OUT_OF_MEMORY",
            "PREEMPTED",
            "TIMEOUT");

    public static boolean hasEnded(String state) {
        return ENDED.contains(state);
    }

    /** All parts of a lead's job have this name, so they can be found even if their ids were never written down. */
    public static String jobName(String leadFolder) {
        return "gpufleet-" + leadFolder;
    }

    /** A line for each job or array element: its name, its index or N/A, its state, its nodes and its reason. */
    public static String query(List<String> names) {
        return "squeue --noheader --all --array --states=all --user=\"$(id -u)\" "
                + Bash.quote("--name=" + String.join(",", names)) + " '--format=%j|%K|%T|%N|%r'";
    }

    public static String cancel(String name) {
        return "scancel --user=\"$(id -u)\" " + Bash.quote("--name=" + name);
    }

    public static int partNamed(String folder) {
        return folder.startsWith(SHARD) ? Integer.parseInt(folder.substring(SHARD.length())) : BUILD;
    }

    public String folder() {
        return part == BUILD ? "build" : SHARD + part;
    }

    public Cluster as(int otherPart) {
        return new Cluster(options, buildOptions, List.of(), wave, otherPart);
    }

    public Cluster with(int shardCount, List<String> moreOptions) {
        return new Cluster(
                Stream.concat(options.stream(), moreOptions.stream()).toList(),
                buildOptions,
                IntStream.range(0, shardCount).boxed().toList(),
                1,
                LEAD);
    }

    public Cluster again(List<Integer> some) {
        return new Cluster(options, buildOptions, some, wave + 1, LEAD);
    }

    /** Parts number their logs apart, so that a server's name and a number find any log. */
    int firstLog() {
        return ((wave - 1) * (MOST_SHARDS - LEAD) + part - LEAD) * LOGS_A_PART;
    }
}
