package gpufleet.agent.runner;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Finding;
import gpufleet.agent.protocol.Outcome;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FindingParserTest {
    private static final Path RECORDINGS = Path.of("src/test/resources/recordings/compute-sanitizer");

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            stray-write      | write of 4 bytes out of bounds in scatter(int *, long) at src/kernels.cu:4, thread (0,0,0)
            assertion        | assertion `in[0] == 7` failed in check(int *) at src/kernels.cu:7, thread (0,0,0)
            race             | shared-memory race of a write with a read in reduce(int *) at src/kernels.cu:11
            uninitialized    | uninitialized read of 4 bytes in copy(int *, int *) at src/kernels.cu:15, thread (0,0,0)
            cupy-stray-write | write of 4 bytes out of bounds in scatter at line 3 of its source, thread (0,0,0)
            """)
    void aRecordedReportGivesItsKernelAndLine(String name, String text) throws IOException {
        assertThat(parse(Files.readString(RECORDINGS.resolve(name + ".txt"))).map(Finding::text))
                .contains(text);
    }

    @Test
    void aKernelWithoutLinesAsksForThem() throws IOException {
        String report = Files.readString(RECORDINGS.resolve("stray-write.txt")).replaceFirst(" in /tmp/\\S+", "");

        assertThat(parse(report).map(Finding::text))
                .contains("write of 4 bytes out of bounds in scatter(int *, long), thread (0,0,0);"
                        + " compile with -lineinfo to get the line");
    }

    @Test
    void aFaultInAHeaderIsPlacedAtTheProjectsCall() {
        Finding finding = parse("""
                ========= Barrier error detected. Invalid arguments.
                =========     at __syncwarp(unsigned int)+0x40 in /usr/local/cuda/include/sm_30_intrinsics.hpp:110
                =========     by thread (16,0,0) in block (0,0,0)
                =========         Device Frame: void diverge<int>(T1 *)+0x30 in /tmp/project/build/../src/kernels.cu:21
                """).orElseThrow();

        assertThat(finding.text())
                .isEqualTo("Barrier error detected. Invalid arguments in void diverge<int>(T1 *)"
                        + " at src/kernels.cu:21, thread (16,0,0)");
        assertThat(finding.cause()).isEqualTo("diverge src/kernels.cu:21");
    }

    @Test
    void theOlderFormIsReadAndAFailedCallBeforeItIsNoFinding() {
        assertThat(parse("""
                ========= Program hit cudaErrorInvalidValue (error 1) due to "invalid argument" on CUDA API call to cudaFree.
                =========     Saved host backtrace up to driver entry point at error
                =========
                ========= Invalid __shared__ read of size 1 bytes
                =========     at 0x70 in /opt/lib/tile.cuh:34:ns::load(char *)
                =========     by thread (7,0,0) in block (3,0,0)
                =========     Address 0x401 is misaligned
                """).map(Finding::text))
                .contains(
                        "misaligned read of 1 byte of shared memory in ns::load(char *) at tile.cuh:34, thread (7,0,0)");
    }

    @Test
    void hipsAssertionIsOneAndTheHostsIsNot() {
        assertThat(parse("k.hip:7: void check(int *): Device-side assertion `n > 0' failed.")
                        .map(Finding::text))
                .contains("assertion `n > 0` failed in check(int *) at k.hip:7");
        assertThat(parse("suite: main.cpp:7: int main(): Assertion `n > 0' failed."))
                .isEmpty();
        assertThat(parse("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors"))
                .isEmpty();
    }

    @Test
    void thePathOfABuildFromAnotherServerLosesItsPadding() {
        String line = "/tmp" + "/".repeat(200) + "project/src/kernels.cu:7: void check(int *): block: [0,0,0],"
                + " thread: [0,0,0] Assertion `in[0] == 7` failed.";

        assertThat(parse(line).map(Finding::place)).contains("src/kernels.cu:7");
        assertThat(new TestResult("t", Outcome.FAILED, 0, line, line))
                .extracting(TestResult::message, TestResult::output)
                .allSatisfy(text -> assertThat((String) text).startsWith("/tmp/project/src/"));
    }

    private static Optional<Finding> parse(String output) {
        FindingParser parser = new FindingParser(List.of(Path.of("/tmp/project")));
        output.lines().forEach(parser::read);
        return parser.finding();
    }
}
