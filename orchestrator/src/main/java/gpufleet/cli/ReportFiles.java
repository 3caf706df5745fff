package gpufleet.cli;

import gpufleet.model.BadUsage;
import gpufleet.model.RunResult;
import gpufleet.report.JsonReport;
import gpufleet.report.JunitReport;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that write a run's result to files. */
final class ReportFiles {
    @Option(names = "--json", paramLabel = "FILE", description = "Write the result as JSON.")
    private @Nullable Path json;

    @Option(names = "--junit", paramLabel = "FILE", description = "Write the result as JUnit XML.")
    private @Nullable Path junit;

    boolean wanted() {
        return !files().isEmpty();
    }

    /** Finds a bad path before the run and not after it. */
    void check() {
        for (Path file : files()) {
            Path existing = file.toAbsolutePath();
            while (!Files.exists(existing) && existing.getParent() != null) {
                existing = existing.getParent();
            }
            if (!Files.isWritable(existing) || Files.isDirectory(existing) == Files.exists(file)) {
                throw new BadUsage("cannot write the report " + file);
            }
        }
    }

    /** So that yesterday's green result is never taken for that of a run that broke off. */
    void removeStale() throws IOException {
        for (Path file : files()) {
            if (Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
                Files.delete(file);
            }
        }
    }

    /** On a full disk it leaves no half of a file. */
    void write(RunResult result) throws IOException {
        try {
            writeEach(result);
        } catch (IOException e) {
            removeStale();
            throw new IOException("cannot write the report: " + e.getMessage(), e);
        }
    }

    private void writeEach(RunResult result) throws IOException {
        if (json != null) {
            try (OutputStream out = open(json)) {
                JsonReport.write(result, out);
            }
        }
        if (junit != null) {
            try (OutputStream out = open(junit)) {
                JunitReport.write(result, out);
            }
        }
    }

    private List<Path> files() {
        return Stream.concat(Stream.ofNullable(json), Stream.ofNullable(junit)).toList();
    }

    private static OutputStream open(Path file) throws IOException {
        Path folder = file.toAbsolutePath().getParent();
        if (folder != null && !Files.isDirectory(folder)) {
            Files.createDirectories(folder);
        }
        return new BufferedOutputStream(Files.newOutputStream(file));
    }
}
