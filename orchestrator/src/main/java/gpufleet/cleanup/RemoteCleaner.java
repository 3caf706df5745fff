package gpufleet.cleanup;

import gpufleet.connection.Connection;
import gpufleet.remote.JobScripts;
import gpufleet.remote.Resources;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Removes old jobs and idle extra checkouts from a server.
 *
 * @param prelude the server's {@link ScriptPrelude}
 */
public record RemoteCleaner(Connection connection, String prelude, boolean dryRun) {
    /**
     * @param busy the expired runs that are still going there
     * @param inUse the extra checkouts that stay because they hold someone's work
     */
    public record Removed(int jobs, int checkouts, long bytes, List<String> busy, List<String> inUse) {}

    /**
     * @param storeTag marks the jobs of this configuration's runs, so that those which outlived their records go too
     * @param kept newest first, and never empty
     */
    Removed clean(String storeTag, List<String> kept, List<String> expired, boolean asked) throws IOException {
        List<String> reply = new JobScripts(connection, "clean")
                .query(prelude
                        + JobScripts.assignments(Map.of(
                                "asked",
                                asked ? "yes" : "",
                                "lab",
                                storeTag,
                                "newest",
                                kept.get(0),
                                "kept",
                                String.join(" ", kept),
                                "expired",
                                String.join(" ", expired),
                                "dry_run",
                                dryRun ? "yes" : ""))
                        + Resources.text("liveness.sh")
                        + Resources.text("checkouts.sh")
                        + Resources.text("clean-checkouts.sh")
                        + Resources.text("clean.sh"));
        List<String> checkouts = JobScripts.valuesAfter("checkout ", reply);
        List<String> removed = JobScripts.valuesAfter("removed ", reply);
        long kibibytes = Stream.concat(removed.stream(), checkouts.stream())
                .map(line -> line.replaceFirst(".* ", ""))
                .filter(size -> size.matches("\\d{1,12}"))
                .mapToLong(Long::parseLong)
                .sum();
        return new Removed(
                removed.size(),
                checkouts.size(),
                kibibytes << 10,
                JobScripts.valuesAfter("busy ", reply),
                JobScripts.valuesAfter("kept ", reply));
    }
}
