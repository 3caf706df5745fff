package gpufleet.agent.host;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Path;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class CappedLogTest {

    @Property(seed = "4")
    void keepsBothEndsAndCountsTheCut(
            @ForAll @IntRange(min = 1, max = 62) int length, @ForAll @IntRange(min = 1, max = 30) int piece)
            throws IOException {
        String text = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ".substring(0, length);
        try (TempDirectory tempDir = TempDirectory.create()) {
            Path file = tempDir.path().resolve("log");
            try (CappedLog log = new CappedLog(file, 8)) {
                for (int at = 0; at < length; at += piece) {
                    log.write(text.getBytes(US_ASCII), at, Math.min(piece, length - at));
                }
            }

            String cut = "\n[gpufleet: " + (length - 16) + " bytes cut here]\n";
            assertThat(file).hasContent(length <= 16 ? text : text.substring(0, 8) + cut + text.substring(length - 8));
        }
    }
}
