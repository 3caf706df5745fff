package gpufleet.remote;

import gpufleet.util.GroupFiles;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Map;
import java.util.Objects;

/** Saves logs and artifacts. Each arrives whole or not at all. */
public final class FileFrames extends FrameReader {
    private final Map<Integer, Path> targets;
    private Path target = Path.of("");
    private Path draft = target;

    public FileFrames(Map<Integer, Path> targets) {
        this.targets = targets;
    }

    @Override
    protected OutputStream begin(int number) throws IOException {
        Path wanted = targets.get(number);
        if (wanted == null) {
            throw new IOException("it is not a file that was asked for");
        }
        target = wanted;
        draft = GroupFiles.draftIn(Objects.requireNonNull(target.getParent()));
        return Files.newOutputStream(draft);
    }

    @Override
    protected void end(boolean whole) throws IOException {
        if (whole) {
            Files.move(draft, target, StandardCopyOption.ATOMIC_MOVE);
        }
        Files.deleteIfExists(draft);
    }
}
