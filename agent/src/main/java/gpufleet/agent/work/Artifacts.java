package gpufleet.agent.work;

import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.runner.FreshFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** Copies the files that a suite wrote, and that its recipe names, into the job's folder, before the next overwrites them. */
final class Artifacts {
    private static final int MOST_FILES = 1000;

    private final Path dir;
    private final List<FreshFiles> watched = new ArrayList<>();

    Artifacts(Path dir, List<String> globs) throws IOException {
        this.dir = dir;
        for (String glob : globs) {
            watched.add(new FreshFiles(dir, glob));
        }
    }

    void keep(String backend, String suite, Shell shell, Journal journal) throws IOException {
        Set<Path> files = new LinkedHashSet<>();
        for (FreshFiles glob : watched) {
            files.addAll(glob.fresh());
        }
        int kept = 0;
        for (Path file : files) {
            if (kept < MOST_FILES && Files.size(file) <= JobFiles.LARGEST) {
                journal.add(new Event.Kept(backend, suite, dir.relativize(file).toString(), shell.keep(file)));
                kept++;
            }
        }
        if (kept < files.size()) {
            journal.notice(
                    backend + "/" + suite + ": " + (files.size() - kept) + " artifacts stay in the checkout; at most "
                            + MOST_FILES + " of " + (JobFiles.LARGEST >> 20) + " MiB each come back");
        }
    }
}
