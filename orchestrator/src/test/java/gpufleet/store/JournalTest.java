package gpufleet.store;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.JobStatus;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.stream.IntStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import net.jqwik.api.constraints.IntRange;

class JournalTest {

    @Property(seed = "20260101", tries = 400)
    void aJournalCutAtAnyByteGivesTheSameReportOnceReadOn(
            @ForAll("offsets") int cut, @ForAll boolean zeroFilled, @ForAll @IntRange(min = 1, max = 500) int piece)
            throws IOException {
        try (Sample sample = new Sample()) {
            String expected = Sample.reports(sample.store.open(null));
            byte[] onServer = Files.readAllBytes(sample.journal);
            byte[] kept = Arrays.copyOf(onServer, cut);
            // After a power cut a file can have its length and not its bytes.
            Files.write(sample.journal, zeroFilled ? Arrays.copyOf(kept, onServer.length) : kept);

            RunRecord run = sample.store.open(null);
            assertThat(run.result().servers().get(0).status()).isEqualTo(JobStatus.RUNNING);
            JournalMirror server = run.mirrors().get(0);
            try (OutputStream appender = server.appender(event -> {})) {
                for (int at = (int) server.offset(); at < onServer.length; at += piece) {
                    appender.write(onServer, at, Math.min(piece, onServer.length - at));
                }
            }

            assertThat(Sample.reports(run)).isEqualTo(expected);
            assertThat(sample.journal).hasBinaryContent(onServer);
            assertThat(Sample.reports(sample.store.open(null))).isEqualTo(expected);
        }
    }

    @Provide
    Arbitrary<Integer> offsets() throws IOException {
        try (Sample sample = new Sample()) {
            return Arbitraries.of(
                    IntStream.range(0, (int) Files.size(sample.journal)).boxed().toList());
        }
    }
}
