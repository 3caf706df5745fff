package gpufleet.agent.runner;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.julia.JuliaSummaryParser;
import java.io.IOException;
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
        Resolution judgement = recording.play(UnaryOperator.identity());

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
        Resolution judgement = recording.play(RunnerKind.COMMAND, UnaryOperator.identity());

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
        Resolution judgement = recording.play(Damage.any(seed));

        if (Recording.green(judgement)) {
            assertThat(recording.expected()).as("%s", judgement).containsEntry("green", true);
        }
    }

    @Property(seed = "7", tries = 500)
    void aCutOutputIsGreenOnlyIfItLostNoResult(@ForAll("recordings") Recording recording, @ForAll long seed)
            throws IOException {
        Resolution judgement = recording.play(bytes -> Damage.cut(bytes, new Random(seed)));

        // Nothing shows that a Julia script which exits 0 had more sets to run.
        if (Recording.green(judgement) && !recording.tool().equals("julia")) {
            assertThat(tests(judgement)).isEqualTo(tests(recording.play(UnaryOperator.identity())));
        }
    }

    /** As one plain run would count: what is to run afresh has not run. */
    private static Map<String, Integer> tests(Resolution judgement) {
        Map<String, Integer> counts = new HashMap<>();
        judgement.results().stream()
                .filter(result -> !result.name().equals(Recording.WHOLE))
                .forEach(result -> counts.merge(result.outcome().toString(), 1, Integer::sum));
        judgement.toRerun().forEach(test -> counts.merge("not_run", 1, Integer::sum));
        return counts;
    }

    private static Map<String, Integer> assertions(Recording recording) throws IOException {
        JuliaSummaryParser tables = new JuliaSummaryParser();
        recording.output().forEach(tables::read);
        Map<String, Integer> counts = new HashMap<>();
        for (JuliaSummaryParser.Row row : tables.rows()) {
            Map.of("passed", row.count("Pass"), "failed", row.failed(), "xfail", row.count("Broken"))
                    .forEach((outcome, count) -> counts.merge(outcome, count.intValue(), Integer::sum));
        }
        counts.values().removeIf(count -> count == 0);
        return counts;
    }
}
