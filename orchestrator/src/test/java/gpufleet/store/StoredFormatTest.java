package gpufleet.store;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.jr.ob.JSON;
import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.Metric;
import gpufleet.analysis.TriageResult;
import gpufleet.config.Baselines;
import gpufleet.history.History;
import gpufleet.report.export.JsonReport;
import gpufleet.timing.TimingCache;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StoredFormatTest {

    @ParameterizedTest
    @ValueSource(strings = {"format-1", "format-1-pool", "format-1-cluster"})
    void aRunOfFormat1GivesAllThatItGaveThen(String name) throws IOException {
        Path original = Sample.ORIGINAL.resolveSibling(name);
        try (Sample sample = new Sample(original)) {
            ByteArrayOutputStream now = new ByteArrayOutputStream();
            JsonReport.write(sample.store.open(null).result(), now);

            assertHolds(
                    JSON.std.anyFrom(now.toByteArray()),
                    JSON.std.anyFrom(original.resolve("result.json").toFile()));
        }
    }

    @Test
    void thePastOfFormat1OpensAndCanBeMadeAgain() throws IOException {
        try (Sample sample = new Sample()) {
            Path file = sample.root.resolve(".gpufleet/past.json");
            TimingCache stored = Json.read(file, TimingCache.class);
            assertThat(stored.of("local").suites().get("cpu/checks").tests()).isEqualTo(5);

            Files.writeString(file, "{\"form");
            assertThat(new TimingStore(sample.store).read(null).servers()).isEqualTo(stored.servers());
        }
    }

    @Test
    void theTimingsOfFormat1Open() throws IOException {
        try (Sample sample = new Sample(Sample.ORIGINAL.resolveSibling("format-1-pool"))) {
            assertThat(new TimingStore(sample.store)
                            .read(null)
                            .timingsOf("local", "p")
                            .get("cuda/checks")
                            .gpuMemory("1"))
                    .isEqualTo(2000L << 20);
        }
    }

    @Test
    void theTriageHistoryAndBaselinesOfFormat1Open() throws IOException {
        Path original = Sample.ORIGINAL.resolveSibling("format-1-cluster");
        try (Sample sample = new Sample(original);
                History history = History.open(sample.store, null)) {
            TriageResult found = sample.store.open(null).triage().get(0);
            assertThat(found.culprit().toString()).contains("Break the sum");
            assertThat(history.results(found.test(), 9, false))
                    .extracting(History.Entry::cause)
                    .containsExactly("code");
        }
        assertThat(Baselines.read(original.resolve("gpufleet-baselines.json")).baselines())
                .extracting(Metric.Baseline::value)
                .containsExactly(100.0);
    }

    @Test
    void aNewerFormatIsRefusedByName() throws IOException {
        try (Sample sample = new Sample()) {
            Path plan = sample.store.open(null).folder().resolve("plan.json");
            Files.writeString(plan, Files.readString(plan).replace("\"format\":1", "\"format\":2"));

            assertThatThrownBy(() -> sample.store.open(null)).hasMessageContaining("a newer gpufleet");
        }
    }

    /** Fields may be added; none may go or change. */
    private static void assertHolds(Object now, Object then) {
        if (then instanceof Map<?, ?> fields) {
            fields.forEach((name, value) -> assertHolds(((Map<?, ?>) now).get(name), value));
        } else if (then instanceof List<?> items) {
            assertThat((List<?>) now).hasSameSizeAs(items);
            for (int i = 0; i < items.size(); i++) {
                assertHolds(((List<?>) now).get(i), items.get(i));
            }
        } else {
            assertThat(now).isEqualTo(then);
        }
    }
}
