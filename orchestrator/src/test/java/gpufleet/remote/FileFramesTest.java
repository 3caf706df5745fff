package gpufleet.remote;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileFramesTest {
    @TempDir
    Path folder;

    @Test
    void aFileArrivesWholeOrNotAtAll() throws IOException {
        try (FileFrames frames = new FileFrames(
                Map.of(1, folder.resolve("whole"), 2, folder.resolve("empty"), 3, folder.resolve("partial")))) {
            frames.write("1 3\na\0b2 0\n3 9\nshort".getBytes(UTF_8));
        }
        assertThat(folder.toFile().list()).containsExactlyInAnyOrder("whole", "empty");
        assertThat(folder.resolve("whole")).hasContent("a\0b");
    }

    @Test
    void aFileThatWasNotAskedForIsRefused() {
        assertThatThrownBy(() -> new FileFrames(Map.of()).write("1 1\na".getBytes(UTF_8)))
                .isInstanceOf(IOException.class);
    }
}
