package gpufleet.agent.runner;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.runner.Truth.Judgement;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.UnaryOperator;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The recordings of pytest and JUnitCore are tested by running their projects, in the end-to-end tests. */
class RecordingsTest {

    static List<Recording> playable() throws IOException {
        return Recording.of("ctest", "gtest", "surefire", "julia");
    }

    static List<Recording> withReports() throws IOException {
        return Recording.of("ctest", "gtest", "surefire", "pytest");
    }

    @ParameterizedTest
    @MethodSource("playable")
    void givesTheRightVerdictAndCounts(Recording recording) throws IOException {
        Judgement judgement = recording.play(UnaryOperator.identity());

        Map<String, Object> expected = recording.expected();
        assertThat(Recording.green(judgement)).as("%s", judgement).isEqualTo(expected.get("green"));
        if (!expected.get("note").toString().contains("not fully recoverable")) {
            Map<?, ?> counts = new HashMap<>((Map<?, ?>) expected.get("counts"));
            counts.values().removeIf(Integer.valueOf(0)::equals);
            assertThat(recording.tool().equals("julia") ? assertions(recording) : tests(judgement))
                    .isEqualTo(counts);
        }
    }

    @ParameterizedTest
    @MethodSource("withReports")
    void theCommandRunnerGivesTheRightVerdictFromTheXmlAlone(Recording recording) throws IOException {
        Judgement judgement = recording.play(RunnerKind.COMMAND, UnaryOperator.identity());

        assertThat(Recording.green(judgement))
                .as("%s", judgement)
                .isEqualTo(recording.expected().get("green"));
    }

    @Provide
    Arbitrary<Recording> recordings() throws IOException {
        return Arbitraries.of(playable());
    }

    @Property(seed = "6", tries = 1500)
    void damageNeverThrowsOrTurnsARunGreen(@ForAll("recordings") Recording recording, @ForAll long seed)
            throws IOException {
        Random random = new Random(seed);
        List<UnaryOperator<byte[]>> damages = List.of(
                bytes -> cut(bytes, random), bytes -> corrupt(bytes, random), bytes -> interleave(bytes, random));

        Judgement judgement = recording.play(damages.get(Math.floorMod(seed, damages.size())));

        if (Recording.green(judgement)) {
            assertThat(recording.expected()).as("%s", judgement).containsEntry("green", true);
        }
    }

    @Property(seed = "7", tries = 500)
    void aCutOutputIsGreenOnlyIfItLostNoResult(@ForAll("recordings") Recording recording, @ForAll long seed)
            throws IOException {
        Judgement judgement = recording.play(bytes -> cut(bytes, new Random(seed)));

        // Nothing shows that a Julia script which exits 0 had more sets to run.
        if (Recording.green(judgement) && !recording.tool().equals("julia")) {
            assertThat(tests(judgement)).isEqualTo(tests(recording.play(UnaryOperator.identity())));
        }
    }

    /** As one plain run would count: what is to run afresh has not run. */
    private static Map<String, Integer> tests(Judgement judgement) {
        Map<String, Integer> counts = new HashMap<>();
        judgement.results().stream()
                .filter(result -> !result.name().equals(Recording.WHOLE))
                .forEach(result -> counts.merge(result.outcome().toString(), 1, Integer::sum));
        judgement.rest().forEach(test -> counts.merge("not_run", 1, Integer::sum));
        return counts;
    }

    private static Map<String, Integer> assertions(Recording recording) throws IOException {
        JuliaTables tables = new JuliaTables();
        recording.output().forEach(tables::read);
        Map<String, Integer> counts = new HashMap<>();
        for (JuliaTables.Row row : tables.rows()) {
            Map.of("passed", row.count("Pass"), "failed", row.failed(), "xfail", row.count("Broken"))
                    .forEach((outcome, count) -> counts.merge(outcome, count.intValue(), Integer::sum));
        }
        counts.values().removeIf(count -> count == 0);
        return counts;
    }

    static byte[] cut(byte[] bytes, Random random) {
        return Arrays.copyOf(bytes, random.nextInt(bytes.length + 1));
    }

    static byte[] corrupt(byte[] bytes, Random random) {
        byte[] changed = bytes.clone();
        for (int i = 0; i < 1 + random.nextInt(20) && bytes.length > 0; i++) {
            changed[random.nextInt(bytes.length)] = (byte) random.nextInt(256);
        }
        return changed;
    }

    /** As if two processes wrote it to one pipe, not always in whole lines. */
    static byte[] interleave(byte[] bytes, Random random) {
        List<String> pieces =
                List.of(new String(bytes, ISO_8859_1).split(random.nextBoolean() ? "(?<=\n)" : "(?<=[\n\\]])"));
        List<Deque<String>> writers = List.of(new ArrayDeque<>(pieces), new ArrayDeque<>(pieces));
        StringBuilder mixed = new StringBuilder();
        while (writers.stream().anyMatch(writer -> !writer.isEmpty())) {
            Deque<String> writer = writers.get(random.nextInt(2));
            mixed.append(writer.isEmpty() ? "" : writer.poll());
        }
        return mixed.toString().getBytes(ISO_8859_1);
    }
}
