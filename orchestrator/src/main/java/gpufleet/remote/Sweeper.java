package gpufleet.remote;

import java.io.IOException;
import java.util.List;
import java.util.Map;

/** Removes old jobs from a server. */
public final class Sweeper {
    private Sweeper() {}

    /** @param busy the expired runs that are still going there */
    public record Swept(int jobs, long bytes, List<String> busy) {}

    /**
     * @param lab marks the jobs of this configuration's runs, so that those which outlived their records go too
     * @param kept newest first, and never empty
     */
    public static Swept sweep(
            Connection connection, String lab, List<String> kept, List<String> expired, boolean dryRun)
            throws IOException {
        List<String> reply = new Scripts(connection, "clean")
                .ask(Scripts.setting(Map.of(
                                "lab", lab,
                                "newest", kept.get(0),
                                "kept", String.join(" ", kept),
                                "expired", String.join(" ", expired),
                                "dry_run", dryRun ? "yes" : ""))
                        + Resources.text("liveness.sh")
                        + Resources.text("clean.sh"));
        List<String> removed = Scripts.after("removed ", reply);
        long kibibytes = removed.stream()
                .map(line -> line.replaceFirst(".* ", ""))
                .filter(size -> size.matches("\\d{1,12}"))
                .mapToLong(Long::parseLong)
                .sum();
        return new Swept(removed.size(), kibibytes << 10, Scripts.after("busy ", reply));
    }
}
