package gpufleet.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.report.export.JsonReport;
import gpufleet.report.export.JunitReport;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;

/** A copy of the records that a real run left in format 1. The originals must never change. */
final class Sample implements AutoCloseable {
    static final Path ORIGINAL = Path.of("src/test/resources/format-1");

    final Path root = Files.createTempDirectory("sample");
    final RunStore store = new RunStore(root.resolve("remoteTesting.conf"));
    final Path journal;

    Sample() throws IOException {
        this(ORIGINAL);
    }

    Sample(Path original) throws IOException {
        Path from = original.resolve("store");
        try (Stream<Path> files = Files.walk(from)) {
            for (Path file : files.toList()) {
                Files.copy(file, root.resolve(".gpufleet").resolve(from.relativize(file)));
            }
        }
        journal = store.open(null).folder().resolve("servers/local/journal.jsonl");
    }

    static String reports(RunRecord run) throws IOException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        JsonReport.write(run.result(), out);
        JunitReport.write(run.result(), out);
        return out.toString(UTF_8);
    }

    @Override
    public void close() {
        try (Stream<Path> files = Files.walk(root)) {
            files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
