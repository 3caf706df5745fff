package gpufleet.agent.protocol;

/** The names in a job's folder on the server. */
public final class JobFiles {
    public static final String JOB = "job.json";
    public static final String JOURNAL = "journal.jsonl";
    public static final String LOGS = "logs";

    /** Lists the logs that are being written, with their titles. */
    public static final String LOG_INDEX = "logs.index";

    /**
     * The controller keeps rewriting it while it is attached to the job's {@link Session}, and writes {@code over} at
     * the end.
     */
    public static final String SESSION = "session";

    /** The controller creates it to stop the job. */
    public static final String CANCEL = "cancel";

    /** The controller creates it when another server has failed fast. What is running may finish. */
    public static final String FAIL_FAST = "enough";

    /** The agent rewrites it every few seconds, so that other hosts can see that the job is alive. */
    public static final String HEARTBEAT = "pulse";

    /** In a submitter's folder, a link to the lock file by which its Slurm tasks hold the checkout. */
    public static final String LOCK_LINK = "hold";

    /** The git objects that the controller sent.  */
    public static final String PACK = "source.pack";

    /** The commits at which the history in {@link #PACK} is cut off, one a line. */
    public static final String SHALLOW = "source.shallow";

    /** The tags that come with the pack, each as its id and its name. */
    public static final String TAGS = "source.tags";

    /** The submodules and Git LFS files that the controller sent. */
    public static final String PARTS = "parts.zip";

    /** A link to the program that makes the recipe's environment, if the launch found or sent one. */
    public static final String TOOL = "tool";

    /** The folder of {@link #orders}. A controller that may send orders creates it. */
    public static final String ORDERS = "orders";

    private JobFiles() {}

    /** @param task the folder of a cluster's shard; empty for any other job */
    public static String orders(String task) {
        return ORDERS + "/" + (task.isEmpty() ? "job" : task) + ".jsonl";
    }

    /** Logs are named by number, so that nothing a server sends can choose a path on the controller. */
    public static String log(int number) {
        return LOGS + "/" + number + ".log";
    }
}
