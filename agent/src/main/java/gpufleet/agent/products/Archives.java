package gpufleet.agent.products;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.transfer.Manifest.Entry;
import gpufleet.agent.transfer.Manifest.Kind;
import gpufleet.agent.transfer.Packer;
import gpufleet.agent.util.ConfinedFiles;
import java.io.EOFException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipInputStream;

/**
 * Looks for the builder's path in jars and other zip files, where {@link Relocation} cannot replace it.
 *
 * @param checked a file with the stamps of the archives that do not hold it, so that each is read only once
 */
record Archives(RecipeShell shell, Path checked) {
    /** Only this much of a member is read, since a path that is used lies in a text or a class. */
    private static final int MAX_MEMBER_BYTES = 16 << 20;

    /** Names the first member that holds the path, and its archive. */
    Optional<String> holdingPath(List<Entry> products) throws IOException {
        Set<String> before = new HashSet<>(Files.exists(checked) ? Files.readAllLines(checked) : List.of());
        Set<String> clean = new HashSet<>();
        for (Entry entry : products) {
            if (entry.kind() == Kind.BINARY && entry.path().matches("(?s).*\\.(jar|war|zip|whl|egg|pyz)")) {
                Path file = shell.checkout().resolve(entry.path());
                String stamp = Packer.stamp(file);
                Optional<String> member = before.contains(stamp) ? Optional.empty() : memberWithPath(file);
                if (member.isPresent()) {
                    return member.map(name -> name + " in " + entry.path());
                }
                clean.add(stamp);
            }
        }
        Files.write(checked, clean);
        return Optional.empty();
    }

    /** Native code and Python's bytecode do not count, since they name their sources only for messages and debuggers. */
    private Optional<String> memberWithPath(Path file) throws IOException {
        try (ZipInputStream zip = new ZipInputStream(ConfinedFiles.open(file), ISO_8859_1)) {
            for (ZipEntry member = zip.getNextEntry(); member != null; member = zip.getNextEntry()) {
                shell.checkNotStopped();
                String text = new String(zip.readNBytes(MAX_MEMBER_BYTES), ISO_8859_1);
                if (text.contains(Relocation.PIECE)
                        && !text.startsWith(new String(Products.ELF, ISO_8859_1))
                        && !member.getName().matches("(?s).*\\.(a|pyc)")) {
                    return Optional.of(member.getName());
                }
            }
        } catch (ZipException | EOFException damaged) {
            // A build may make a damaged archive as a test's input.
        }
        return Optional.empty();
    }
}
