package gpufleet.app;

import gpufleet.util.UsageException;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** The files to which a run's result is written; null for those that are not wanted. */
public record ReportFiles(
        @Nullable Path json,
        @Nullable Path junit,
        @Nullable Path html,
        @Nullable Path markdown) {
    public static final ReportFiles NONE = new ReportFiles(null, null, null, null);

    public interface Content {
        void writeTo(OutputStream out) throws IOException;
    }

    public static ReportFiles ofJson(@Nullable Path json) {
        return new ReportFiles(json, null, null, null);
    }

    /** As they were given, but with absolute paths. */
    public List<String> options() {
        return files().entrySet().stream()
                .map(file -> file.getKey() + "=" + file.getValue().toAbsolutePath())
                .toList();
    }

    /** Finds a bad path before the run and not after it. */
    public void check() {
        for (Path file : files().values()) {
            Path existing = file.toAbsolutePath();
            while (!Files.exists(existing) && existing.getParent() != null) {
                existing = existing.getParent();
            }
            if (!Files.isWritable(existing) || Files.isDirectory(existing) == Files.exists(file)) {
                throw new UsageException("cannot write the report " + file);
            }
        }
    }

    /** So that yesterday's green result is never taken for that of a run that broke off. */
    public void removeStale() throws IOException {
        for (Path file : files().values()) {
            remove(file);
        }
    }

    /** On a full disk it leaves no half of a file. */
    public static void write(@Nullable Path file, Content content) throws IOException {
        if (file == null) {
            return;
        }
        Path folder = file.toAbsolutePath().getParent();
        if (folder != null && !Files.isDirectory(folder)) {
            Files.createDirectories(folder);
        }
        try (OutputStream out = new BufferedOutputStream(Files.newOutputStream(file))) {
            content.writeTo(out);
        } catch (IOException e) {
            remove(file);
            throw new IOException("cannot write the report " + file + ": " + e.getMessage(), e);
        }
    }

    private static void remove(Path file) throws IOException {
        if (Files.isRegularFile(file, LinkOption.NOFOLLOW_LINKS)) {
            Files.delete(file);
        }
    }

    private Map<String, Path> files() {
        Map<String, Path> files = new LinkedHashMap<>();
        Optional.ofNullable(json).ifPresent(file -> files.put("--json", file));
        Optional.ofNullable(junit).ifPresent(file -> files.put("--junit", file));
        Optional.ofNullable(html).ifPresent(file -> files.put("--html", file));
        Optional.ofNullable(markdown).ifPresent(file -> files.put("--markdown", file));
        return files;
    }
}
