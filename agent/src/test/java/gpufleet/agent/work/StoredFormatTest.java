package gpufleet.agent.work;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Json;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** The samples are from a real run, and must never change. */
class StoredFormatTest {
    private static final Path SAMPLES = Path.of("src/test/resources/format-1");

    @Test
    void aJobAndABuildRecordOfFormat1Open() throws IOException {
        Job job = Json.read(SAMPLES.resolve("job.json"), Job.class);
        BuildRecord built = BuildRecord.read(SAMPLES.resolve("build.json"));

        assertThat(job.recipe().suites().get(0).options()).containsEntry("list", "ls checks");
        assertThat(built.of("compile"))
                .map(BuildRecord.Stamp::commit)
                .contains(job.source().commit());
        assertThat(built.unfinished()).isFalse();
    }
}
