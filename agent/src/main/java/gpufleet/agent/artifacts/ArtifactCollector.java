package gpufleet.agent.artifacts;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.runner.support.ChangedFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Copies the files that a suite's recipe or {@code --fetch} names into the job's folder after each round, before the next overwrites them. */
public final class ArtifactCollector {
    /**
     * These keep an untrusted commit from filling the controller's disk. Other files all come back, since their machine
     * may be gone after the run.
     */
    private static final int MAX_FILES = 1000;

    private static final int MAX_FILE_BYTES = 256 << 20;

    private final SuiteTarget target;
    private final List<String> globs;
    private final Path dir;
    private final RecipeShell shell;
    private final EventSink journal;
    private final List<ChangedFiles> watched = new ArrayList<>();
    private final Set<Path> seen = new HashSet<>();
    private int kept;

    public ArtifactCollector(SuiteTarget target, List<String> globs, RecipeShell shell, EventSink journal) {
        this.globs = globs;
        this.target = target;
        this.dir = shell.checkout().resolve(target.suite().dir()).normalize();
        this.shell = shell;
        this.journal = journal;
    }

    /** What has been written until now is not the suite's. */
    public void watch() throws IOException {
        watched.clear();
        for (String glob : globs) {
            watched.add(new ChangedFiles(dir, glob));
        }
    }

    /** @param onlyNew whether a further copy of a file would add nothing */
    public void collect(int attempt, boolean onlyNew) throws IOException {
        Set<Path> files = new LinkedHashSet<>();
        for (ChangedFiles glob : watched) {
            files.addAll(glob.changed());
        }
        files.removeIf(file -> onlyNew && seen.contains(file));
        int left = files.size();
        for (Path file : files) {
            Integer laterAttempt = seen.add(file) ? null : attempt;
            if (!shell.isUntrusted() || (kept < MAX_FILES && Files.size(file) <= MAX_FILE_BYTES)) {
                journal.add(new JournalEvent.Kept(
                        target.backend().name(),
                        target.suite().name(),
                        dir.relativize(file).toString(),
                        shell.logs().saveFile(file),
                        laterAttempt));
                kept++;
                left--;
            }
        }
        if (left > 0) {
            journal.notice(target.key() + ": " + left + " artifacts stay in the checkout; at most " + MAX_FILES + " of "
                    + (MAX_FILE_BYTES >> 20) + " MiB each come back from an untrusted commit");
        }
    }
}
