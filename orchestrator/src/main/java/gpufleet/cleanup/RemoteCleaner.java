package gpufleet.cleanup;

import gpufleet.connection.Connection;
import gpufleet.remote.JobScripts;
import gpufleet.remote.Resources;
import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Removes old jobs from a server. */
public final class RemoteCleaner {
    private RemoteCleaner() {}

    /** @param busy the expired runs that are still going there */
    public record Removed(int jobs, long bytes, List<String> busy) {}

    /**
     * @param storeTag marks the jobs of this configuration's runs, so that those which outlived their records go too
     * @param kept newest first, and never empty
     */
    public static Removed clean(
            Connection connection, String storeTag, List<String> kept, List<String> expired, boolean dryRun)
            throws IOException {
        List<String> reply = new JobScripts(connection, "clean")
                .query(JobScripts.assignments(Map.of(
                                "lab", storeTag,
                                "newest", kept.get(0),
                                "kept", String.join(" ", kept),
                                "expired", String.join(" ", expired),
                                "dry_run", dryRun ? "yes" : ""))
                        + Resources.text("liveness.sh")
                        + Resources.text("clean.sh"));
        List<String> removed = JobScripts.valuesAfter("removed ", reply);
        long kibibytes = removed.stream()
                .map(line -> line.replaceFirst(".* ", ""))
                .filter(size -> size.matches("\\d{1,12}"))
                .mapToLong(Long::parseLong)
                .sum();
        return new Removed(removed.size(), kibibytes << 10, JobScripts.valuesAfter("busy ", reply));
    }
}
