package gpufleet.triage;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.analysis.TriageResult;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TriageTest {
    @ParameterizedTest
    @CsvSource({
        "FAILS, PASSES, false, CODE", "FAILS, FAILS, false, MACHINE", "FAILS, , true, MACHINE",
                "FAILS, , false, UNCLEAR", "FAILS, BOTH, false, UNCLEAR",
        "FAILS, DOES_NOT_BUILD, false, UNCLEAR", "BOTH, PASSES, false, FLAKY", "PASSES, PASSES, false, FLAKY",
                "NO_ANSWER, PASSES, false, UNCLEAR", "ABSENT, FAILS, false, UNCLEAR"
    })
    void theCauseFollowsFromBothCommits(
            Trial.Answer bad, Trial.Answer good, boolean sameCommit, TriageResult.Cause cause) {
        assertThat(Triage.cause(bad, good, sameCommit)).isEqualTo(cause);
    }
}
