package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.report.progress.ActionsLog;
import gpufleet.store.RunStore;
import gpufleet.support.ChildProcess;
import gpufleet.support.FakeDriver;
import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Who is blamed for a fault in a kernel, and what is said of it, with real runners on a stand-in for the driver. */
class GpuFaultsTest {
    private static final String FINDING =
            "write of 4 bytes out of bounds in scatter(int *, long) at src/kernels.cu:4, thread (0,0,0)";

    private static final String PYTHON = """
            import ctypes, os, time, pytest
            def driver(): return ctypes.CDLL(os.environ["MARKS"] + "/libcuda.so.1")
            def stray_write(): driver().launch(b"memcheck", b"stray-write")
            def sound_kernel():
                assert (driver().launch(None, None) or driver().cuCtxSynchronize()) == 0, "an illegal memory access was encountered"
            """;

    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void gpu() throws Exception {
        FakeGpus.install(box, 1);
        box.conf("BACKENDS=cuda");
        FakeDriver.install(box, "libcuda.so.1");
    }

    @Test
    void aTestThatChecksItsLaunchIsFoundWithBlockingLaunchesAndStaysFailedWhenRunAgain() throws Exception {
        gtest("retries = 1", """
                TEST(K, Before) { SOUND_KERNEL; }
                TEST(K, Guilty) { CHECK(STRAY_WRITE); }
                TEST(K, OnTheHost) {}
                TEST(K, Victim) { SOUND_KERNEL; }
                TEST(K, Later) { SOUND_KERNEL; }
                """);

        assertThat(box.report(1, "run").outcomes())
                .containsExactly(
                        "K.Before passed",
                        "K.Guilty failed",
                        "K.OnTheHost passed",
                        "K.Victim passed",
                        "K.Later passed");
        assertThat(box.report(1, "run", "--failed").outcomes()).contains("K.Guilty failed");
        assertThat(box.report(1, "run", "--failed").outcomes()).contains("K.Guilty failed");
        assertThat(rerun(box.gpufleet("run")).outcomes()).containsExactly("K.Guilty failed");
    }

    @Test
    void aTestThatChecksNothingIsFoundWithTheSanitizer() throws Exception {
        FakeDriver.installSanitizer(box);
        gtest("", """
                TEST(K, Before) { SOUND_KERNEL; }
                TEST(K, Guilty) { STRAY_WRITE; }
                TEST(K, OnTheHost) {}
                TEST(K, Victim) { SOUND_KERNEL; }
                """);

        ChildProcess run = box.gpufleet("run");

        assertThat(run.exit()).isEqualTo(1);
        assertThat(run.out()).contains("cuda/s K.Guilty\n    " + FINDING + "\n", "3 passed, 1 failed");
        assertThat(rerun(run).tests("name", "outcome", "finding"))
                .singleElement()
                .asString()
                .startsWith("K.Guilty failed")
                .contains("place=src/kernels.cu:4");
    }

    @Test
    void anErrorIsKnownByItsNumberAlone() throws Exception {
        gtest("", """
                const int cudaSuccess = 0;
                TEST(K, Guilty) { ASSERT_EQ(cudaSuccess, STRAY_WRITE); }
                TEST(K, Victim) { ASSERT_EQ(cudaSuccess, cuCtxSynchronize()); }
                TEST(K, Later) { ASSERT_EQ(cudaSuccess, cuCtxSynchronize()); }
                """);

        assertThat(box.report(1, "run").outcomes())
                .containsExactly("K.Guilty failed", "K.Victim passed", "K.Later passed");
    }

    @Test
    void triageTriesAProvenFaultAsOftenAsAnyOther() throws Exception {
        FakeDriver.installSanitizer(box);
        gtest("", "TEST(K, Guilty) { CHECK(STRAY_WRITE); }\nTEST(K, Victim) { SOUND_KERNEL; }\n");
        box.gpufleet("run").exits(1);

        assertThat(box.gpufleet("triage", "--repeat", "3").exits(0).out()).contains("it fails 3 of 3 tries");
    }

    @Test
    void withoutASanitizerTheVictimStaysFailedAndNamesTheSuspect() throws Exception {
        gtest("", """
                TEST(K, Guilty) { STRAY_WRITE; }
                TEST(K, OnTheHost) {}
                TEST(K, Victim) { SOUND_KERNEL; }
                """);

        assertThat(box.report(1, "run").tests("name", "outcome", "message").get(2))
                .startsWith("K.Victim failed it fails only after 'K.Guilty', whose kernel may be the cause");
        assertThat(box.report(3, "run", "--sanitizer", "memcheck").tests("outcome", "message"))
                .containsOnly("not_run this server has no compute-sanitizer on its PATH or in CUDA_HOME");
    }

    /** The line is that of ROCr's handler of memory faults. */
    @Test
    void aVictimThatTheRuntimeEndsGetsItsFairRunToo() throws Exception {
        gtest("", """
                #define OR_ABORT(call) if (call) { fputs("Memory access fault by GPU node-1 (Agent handle: 0x55) on address 0x7f.\\n", stderr); abort(); }
                TEST(K, Guilty) { OR_ABORT(STRAY_WRITE); }
                TEST(K, Victim) { OR_ABORT(cuCtxSynchronize()); }
                TEST(K, Later) { SOUND_KERNEL; }
                """);

        assertThat(box.report(1, "run").outcomes())
                .containsExactly("K.Guilty crashed", "K.Victim passed", "K.Later passed");
    }

    @ParameterizedTest
    @ValueSource(strings = {"python3 -m pytest", "python3 -m pytest -n 2"})
    void pytestsTestsAreAskedOneByOneSoThatTheLastOnesFaultIsNotLost(String command) throws Exception {
        FakeDriver.installSanitizer(box);
        pytest(command, """
                def test_guilty(): stray_write()
                def test_victim(): sound_kernel()
                @pytest.mark.xfail
                def test_excused_for_its_answer(): stray_write(); assert False
                def test_last(): stray_write()
                """);

        JsonResult report = box.report(1, "run");

        assertThat(report.outcomes())
                .containsExactly(
                        "test_it.py::test_guilty failed",
                        "test_it.py::test_victim passed",
                        "test_it.py::test_excused_for_its_answer failed",
                        "test_it.py::test_last failed");
        assertThat(report.tests("message").get(0)).startsWith(FINDING).contains("(CUDA error 700)");
    }

    @Test
    void theDriverIsNeitherLoadedNorStartedForTheQuestion() throws Exception {
        pytest("env LD_LIBRARY_PATH=$MARKS python3 -m pytest", """
                def test_first(): pass
                def test_not_loaded(): assert "libcuda" not in open("/proc/self/maps").read(); driver()
                def test_not_started(): assert len(os.listdir("/proc/self/task")) == 1; sound_kernel()
                def test_no_thread_waits_for_an_idle_gpu(): assert len(os.listdir("/proc/self/task")) == 1
                """);

        assertThat(box.report(0, "run").counts()).isEqualTo("{passed=4}");
    }

    @Test
    void pytestAsksAnOldDriverToo() throws Exception {
        FakeDriver.install(box, "libcuda.so.1", "-DOLD");
        pytest("python3 -m pytest", "def test_sound(): sound_kernel()\ndef test_last(): stray_write()\n");

        assertThat(box.report(1, "run").outcomes())
                .containsExactly("test_it.py::test_sound passed", "test_it.py::test_last failed");
    }

    @Test
    void hipIsAskedOnlyOnceItHoldsTheDriversFile() throws Exception {
        FakeDriver.install(box, "libamdhip64.so.6");
        Sandbox.write(box.mark("dev/kfd"), "");
        pytest("python3 -m pytest", """
                hip = ctypes.CDLL(os.environ["MARKS"] + "/libamdhip64.so.6")
                def test_before_its_start(): hip.launch(b"memcheck", b"stray-write")
                def test_after_its_start(): os.open(os.environ["MARKS"] + "/dev/kfd", os.O_RDONLY); time.sleep(0.1)
                """);

        assertThat(box.report(1, "run", "--env", "GPUFLEET_GPU_VENDOR=AMD").tests("outcome", "message"))
                .containsExactly(
                        "passed ",
                        "failed the GPU failed during this test: an illegal memory access was encountered (HIP error 700)");
    }

    @Test
    void manyFailuresGetAFewDiagnosesWhichAreOneCause() throws Exception {
        FakeDriver.installSanitizer(box);
        pytest("python3 -m pytest", """
                @pytest.mark.parametrize("size", range(7))
                def test(size): stray_write()
                """);

        ChildProcess run = box.gpufleet("run");

        assertThat(run.exit()).isEqualTo(1);
        assertThat(box.lines("sanitizer")).hasSize(5);
        assertThat(run.out()).contains("7 failed", "4 other tests failed like this");
        StringWriter annotations = new StringWriter();
        ActionsLog.open(new PrintWriter(annotations), Map.of("GITHUB_ACTIONS", "true"))
                .annotate(new RunStore(box.confDir.resolve("remoteTesting.conf"))
                        .latest(plan -> true, each -> true)
                        .orElseThrow()
                        .result());
        assertThat(annotations.toString().lines().filter(line -> line.startsWith("::error") && line.contains(FINDING)))
                .singleElement()
                .asString()
                .contains("and 4 more");
    }

    @Test
    void underCtestEachFailureIsItsOwnAndNoneRunsAgain() throws Exception {
        Programs.require("ctest");
        FakeDriver.installSanitizer(box);
        box.fork.write("CTestTestfile.cmake", """
                        add_test(one bash -c "echo >> $MARKS/starts; ./suite --gtest_filter=K.Guilty")
                        add_test(two bash -c "echo >> $MARKS/starts; ./suite --gtest_filter=K.Guilty")
                        add_test(sound ./suite --gtest_filter=K.Sound)
                        """);
        FakeDriver.commitTests(
                box,
                "TEST(K, Guilty) { STRAY_WRITE; SOUND_KERNEL; }\nTEST(K, Sound) { SOUND_KERNEL; }",
                "runner = ctest");

        assertThat(box.report(1, "run").tests("name", "message"))
                .map(test -> test.lines().findFirst().orElseThrow())
                .containsExactly("one " + FINDING, "two " + FINDING, "sound ");
        assertThat(box.lines("starts")).hasSize(4);
    }

    @Test
    void aJuliaScriptDoesNotEndGreenOnABrokenGpu() throws Exception {
        Programs.require("julia");
        box.fork.write("tests.jl", """
                using Test
                const DRIVER = ENV["MARKS"] * "/libcuda.so.1"
                @testset "stray" begin
                    @test ccall((:launch, DRIVER), Cint, (Cstring, Cstring), "memcheck", "stray-write") == 0
                end
                """).commit();
        box.recipe("backends.cuda.needs = nvidia\nsuites.s { runner = julia, command = \"julia tests.jl\" }");

        assertThat(box.report(1, "run").tests("name", "outcome", "message"))
                .anyMatch(test -> test.startsWith(
                        "(top level) failed the GPU had failed when the script ended: an illegal memory"));
    }

    private JsonResult rerun(ChildProcess run) throws Exception {
        run.exit();
        box.gpufleet("report", "--markdown", "out.md").exits(1);
        String line = Files.readString(box.confDir.resolve("out.md"))
                .lines()
                .filter(each -> each.contains("rerun: "))
                .findFirst()
                .orElseThrow();
        List<String> words = List.of(
                line.substring(line.indexOf("--server")).replace("'", "").split(" "));
        return box.report(1, "run", words.toArray(String[]::new));
    }

    private void pytest(String command, String tests) throws Exception {
        PytestTest.install(box);
        box.fork.write("test_it.py", PYTHON + tests).commit();
        box.recipe("backends.cuda.needs = nvidia\nsuites.s { runner = pytest, command = \"" + command + "\" }");
    }

    /** These run as on a server that cannot ask the GPU when a process ends, which {@link CudaCheckTest} covers. */
    private void gtest(String keys, String tests) throws Exception {
        FakeDriver.commitTests(
                box, tests, "runner = gtest, command = \"./suite\", env.CUDA_INJECTION64_PATH = \"\"\n" + keys);
    }
}
