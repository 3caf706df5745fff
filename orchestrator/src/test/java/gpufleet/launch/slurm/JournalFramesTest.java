package gpufleet.launch.slurm;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import gpufleet.agent.protocol.SlurmSpec;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class JournalFramesTest {
    private final Map<Integer, ByteArrayOutputStream> journals = new TreeMap<>();
    private final JournalFrames frames = new JournalFrames(
            Set.of(SlurmSpec.BUILD, 0, 1), task -> journals.computeIfAbsent(task, none -> new ByteArrayOutputStream()));

    @ParameterizedTest
    @ValueSource(ints = {1, 3, 100})
    void eachTaskGetsItsBytesUpToTheFirstThatHasNotArrived(int chunk) throws IOException {
        byte[] stream = "0 2\nb\n1 6\nx\n\0\0y\n9 2\n?\n2 4\nz\n".getBytes(UTF_8);
        for (int at = 0; at < stream.length; at += chunk) {
            frames.write(stream, at, Math.min(chunk, stream.length - at));
        }
        frames.close();
        assertThat(journals.toString()).isEqualTo("{-1=b\n, 0=x\n, 1=z\n}");
    }

    @Test
    void whatIsNoFrameIsRefused() {
        assertThatThrownBy(() -> frames.write("Welcome\n".getBytes(UTF_8))).isInstanceOf(IOException.class);
    }
}
