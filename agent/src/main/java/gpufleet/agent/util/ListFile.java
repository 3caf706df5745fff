package gpufleet.agent.util;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A file that people keep with one item a line, and {@code #} comments. */
public final class ListFile {
    private ListFile() {}

    /** @param what names the file in the message if it cannot be used */
    public static List<String> read(Path file, String what) throws IOException {
        if (!Files.isReadable(file) || Files.isDirectory(file)) {
            throw new IOException("there is no " + what + " " + file);
        }
        String text = new String(Files.readAllBytes(file), UTF_8);
        if (text.indexOf(0) >= 0) {
            throw new IOException("the " + what + " " + file + " is not UTF-8 text");
        }
        return text.lines()
                .map(line -> line.replaceFirst("^\uFEFF", "")
                        .replaceFirst("(^|\\s)#.*", "")
                        .strip())
                .filter(line -> !line.isEmpty())
                .toList();
    }
}
