package gpufleet.source;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.eclipse.jgit.util.FS;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class QuietJGitTest {

    @Test
    void jgitTakesOurWordForTheClockAndMeasuresNothing(@TempDir Path folder) {
        QuietJGit.install();

        assertThat(FS.getFileStoreAttributes(folder).getFsTimestampResolution()).hasSeconds(2);
    }
}
