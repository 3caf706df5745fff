package gpufleet.cli;

import gpufleet.model.BadUsage;
import gpufleet.model.Lab;
import gpufleet.model.Retention;
import gpufleet.model.Verdict;
import gpufleet.report.Text;
import gpufleet.run.Cleaner;
import java.io.IOException;
import java.io.PrintWriter;
import java.util.Locale;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "clean",
        description = "Remove old runs, here and on the servers. Exits 3 if a server cannot be reached.")
final class CleanCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Option(
            names = "--keep",
            paramLabel = "N|AGE",
            description = "Keep " + Retention.FORMS + ". Default: KEEP, or else 90d.")
    private @Nullable String keep;

    @Option(names = "--dry-run", description = "Say what would go, and remove nothing.")
    private boolean dryRun;

    @Override
    public Integer call() throws IOException {
        Lab lab = workspace.lab();
        String typed = keep;
        Retention retention = typed == null
                ? Objects.requireNonNullElse(lab.keep(), Retention.USUAL)
                : Retention.parse(typed)
                        .orElseThrow(() -> new BadUsage("--keep takes " + Retention.FORMS + ", not '" + typed + "'"));
        Cleaner.Cleaned cleaned = new Cleaner(workspace.store(), dryRun).clean(retention, lab.servers());
        String verb = dryRun ? "would remove " : "removed ";
        PrintWriter out = workspace.out();
        out.println("Keeping " + retention + "; --keep changes that.");
        out.println("here: " + verb + Text.count(cleaned.runs(), "run") + ", leaving " + cleaned.kept());
        cleaned.servers()
                .forEach((name, swept) -> out.println(Text.line(name + ": " + verb + Text.count(swept.jobs(), "job")
                        + String.format(Locale.ROOT, " (%.1f MiB)", swept.bytes() / 1048576.0)
                        + (swept.busy().isEmpty() ? "" : "; still running: " + String.join(", ", swept.busy())))));
        cleaned.troubles().forEach((name, why) -> out.println(Text.line(name + ": NOT CLEANED: " + why)));
        return cleaned.troubles().isEmpty() ? 0 : Verdict.INCOMPLETE.exit();
    }
}
