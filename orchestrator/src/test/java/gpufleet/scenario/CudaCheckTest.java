package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeDriver;
import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Faults that a program ignores or never learns of, with our real library on a stand-in for the driver. */
class CudaCheckTest {
    private static final String GTEST = "runner = gtest, command = \"./suite\"";

    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void gpu() throws Exception {
        FakeGpus.install(box, 1);
        box.conf("BACKENDS=cuda");
        FakeDriver.install(box, "libcuda.so.1");
    }

    @Test
    void theLastKernelsFaultFailsTheTestThatLaunchedIt() throws Exception {
        FakeDriver.commitTests(box, """
                TEST(K, Before) { SOUND_KERNEL; }
                TEST(K, Guilty) { STRAY_WRITE; }
                TEST(K, OnTheHost) {}
                """, GTEST + ", retries = 1");

        assertThat(box.report(1, "run").outcomes())
                .containsExactly("K.Before passed", "K.Guilty failed", "K.OnTheHost passed");
        assertThat(box.report(1, "run", "K.Guilty").tests("message"))
                .containsExactly("the GPU had failed when the program ended: an illegal memory access was encountered"
                        + " (CUDA error 700)");
        assertThat(box.gpufleet("debug", "K.Guilty").exit()).isEqualTo(1);
    }

    @Test
    void testsThatCheckNoCallAreBlamedRightWithoutASanitizer() throws Exception {
        FakeDriver.commitTests(box, """
                #define WRONG_SUM EXPECT_EQ(cuCtxSynchronize() ? 0 : 5, 5)
                TEST(K, Unrelated) { FAIL(); }
                TEST(K, Stray) { STRAY_WRITE; }
                TEST(K, Victim) { WRONG_SUM; }
                TEST(K, Asserts) { FAILED_ASSERTION; }
                TEST(K, Frees) { cuMemFree_v2(); }
                TEST(K, Later) { WRONG_SUM; }
                """, GTEST);

        JsonResult report = box.report(1, "run");

        assertThat(report.outcomes())
                .containsExactly(
                        "K.Unrelated failed",
                        "K.Stray failed",
                        "K.Victim passed",
                        "K.Asserts failed",
                        "K.Frees passed",
                        "K.Later passed");
        assertThat(report.tests("message").get(0)).doesNotContain("GPU");
        assertThat(report.tests("message").get(3)).startsWith("assertion `in[0] == 7` failed in check(int *)");
    }

    @Test
    void underCtestOnlyAnAssertionThatItsProgramWaitedForMayPass() throws Exception {
        Programs.require("ctest");
        FakeDriver.installSanitizer(box);
        box.fork.write("CTestTestfile.cmake", """
                foreach(test Stray StrayWaitedFor Assertion AssertionOnPurpose Sound)
                  add_test(${test} ./suite --gtest_filter=K.${test})
                endforeach()
                """);
        FakeDriver.commitTests(box, """
                TEST(K, Stray) { STRAY_WRITE; }
                TEST(K, StrayWaitedFor) { STRAY_WRITE; cuCtxSynchronize(); }
                TEST(K, Assertion) { FAILED_ASSERTION; cuMemFree_v2(); }
                TEST(K, AssertionOnPurpose) { FAILED_ASSERTION; EXPECT_EQ(cuCtxSynchronize(), 710); cuMemFree_v2(); }
                TEST(K, Sound) { SOUND_KERNEL; EXPECT_EQ(getenv("CUDA_INJECTION64_PATH"), nullptr); }
                """, "runner = ctest");

        JsonResult report = box.report(1, "run");

        assertThat(report.outcomes())
                .containsExactlyInAnyOrder(
                        "Stray failed",
                        "StrayWaitedFor failed",
                        "Assertion failed",
                        "AssertionOnPurpose passed",
                        "Sound passed");
        assertThat(report.tests("name", "message"))
                .anyMatch(test -> test.startsWith("Stray write of 4 bytes out of bounds in scatter"));
    }

    @Test
    void aFaultCountsEvenIfItsTestIgnoresTheExitStatusOrExpectsABadOne() throws Exception {
        Programs.require("ctest");
        box.fork.write("CTestTestfile.cmake", """
                foreach(test Unnoticed Noticed Printed Sound)
                  add_test(${test} ./suite --gtest_filter=K.${test})
                endforeach()
                set_tests_properties(Unnoticed Noticed PROPERTIES WILL_FAIL TRUE)
                set_tests_properties(Printed PROPERTIES PASS_REGULAR_EXPRESSION PASSED)
                """);
        FakeDriver.commitTests(box, """
                TEST(K, Unnoticed) { STRAY_WRITE; }
                TEST(K, Noticed) { STRAY_WRITE; SOUND_KERNEL; }
                TEST(K, Printed) { STRAY_WRITE; }
                TEST(K, Sound) { SOUND_KERNEL; }
                """, "runner = ctest");

        assertThat(box.report(1, "run").outcomes())
                .containsExactlyInAnyOrder("Unnoticed failed", "Noticed passed", "Printed failed", "Sound passed");
    }

    @Test
    void anotherTestsKnownFaultDoesNotExcuseIt() throws Exception {
        Programs.require("ctest");
        box.fork.write("CTestTestfile.cmake", """
                add_test(Known ./suite --gtest_filter=K.Known)
                add_test(Unnoticed ./suite --gtest_filter=K.Unnoticed)
                set_tests_properties(Unnoticed PROPERTIES WILL_FAIL TRUE)
                """);
        FakeDriver.commitTests(box, """
                TEST(K, Known) { STRAY_WRITE; SOUND_KERNEL; }
                TEST(K, Unnoticed) { STRAY_WRITE; }
                """, "runner = ctest, known-failures = [{ tests = [Known], reason = upstream }]");

        assertThat(box.report(1, "run").outcomes()).contains("Unnoticed failed").doesNotContain("Known failed");
    }

    @Test
    void withAnOldDriverAStrayWriteStillFailsAndAnAssertionMayBeMeant() throws Exception {
        FakeDriver.install(box, "libcuda.so.1", "-DOLD");
        FakeDriver.commitTests(box, """
                TEST(K, Stray) { STRAY_WRITE; }
                TEST(K, OnPurpose) { FAILED_ASSERTION; EXPECT_EQ(cuCtxSynchronize(), 710); }
                """, GTEST);

        box.report(1, "run", "K.Stray");
        box.report(0, "run", "K.OnPurpose");
    }

    @Test
    void anUntrustedCommitIsCheckedInItsSandbox() throws Exception {
        Files.copy(box.mark("libcuda.so.1"), box.fork.dir().resolve("libcuda.so.1"));
        box.fork
                .write(
                        "stray.c",
                        "int launch(char*, char*); int main() { return launch(\"memcheck\", \"stray-write\"); }")
                .commit();
        box.recipe("""
                backends.cuda.needs = nvidia
                build = [{ name = compile, command = "cc -o stray stray.c ./libcuda.so.1 -Wl,-rpath,$PWD" }]
                suites.s { runner = command, command = "./stray" }
                """);

        assertThat(box.gpufleet("run", "--untrusted", "--ref", "main").exits(1).out())
                .contains("the GPU had failed when the program ended");
    }

    /** The refusal is that of Nsight Compute 2025.3. */
    @Test
    void aProfilerStillStarts() throws Exception {
        box.program("ncu", """
                #!/bin/sh
                echo >> "$MARKS/ncu"
                [ -z "$CUDA_INJECTION64_PATH" ] && exec "$@"
                echo "==ERROR== Another tool/injection might be loaded since CUDA_INJECTION64_PATH is set to \
                $CUDA_INJECTION64_PATH. To run Nsight Compute unset CUDA_INJECTION64_PATH environment variable"
                exit 1
                """);
        FakeDriver.commitTests(box, """
                TEST(K, Profiles) { EXPECT_EQ(system("ncu true"), 0); }
                TEST(K, Sound) { SOUND_KERNEL; }
                """, GTEST);

        assertThat(box.report(0, "run").outcomes()).containsExactly("K.Profiles passed", "K.Sound passed");
        assertThat(box.lines("ncu")).hasSize(2);
        assertThat(box.report(0, "run", "K.Sound", "--wrap", "ncu").outcomes()).containsExactly("K.Sound passed");
    }

    @Test
    void aServerWithoutACompilerGivesTheRunnersOwnVerdict() throws Exception {
        box.program("cc", "#!/bin/sh\nexit 1\n");
        FakeDriver.commitTests(box, "TEST(K, Guilty) { STRAY_WRITE; }", GTEST);

        assertThat(box.report(0, "run").outcomes()).containsExactly("K.Guilty passed");
    }
}
