package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Babylon;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The built-in hat recipe and the old script's flags, against the stand-in for Babylon in test resources. */
class HatRecipeTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void babylon() throws Exception {
        Babylon.install(box);
    }

    @Test
    void aChangeUnderHatSparesTheJdkAndKeepsSetupSh() throws Exception {
        box.gpufleet("build-remote").exits(0);
        Path setup = box.home.resolve("repos/babylon/hat/setup.sh");
        String edited = Files.readString(setup) + "export MINE=1\n";
        Files.writeString(setup, edited);

        Babylon.testClass(box, "TestMore", "void testIt() {}");
        box.gpufleet("build-remote").exits(0);
        assertThat(box.lines("tools")).containsExactly("configure", "make clean", "make images", "curl", "mvn", "mvn");

        box.fork.write("src/Object.java", "changed").commit();
        box.gpufleet("build-remote").exits(0);
        assertThat(box.lines("tools").subList(6, 10)).containsExactly("configure", "make clean", "make images", "mvn");
        assertThat(setup).hasContent(edited);
    }

    @Test
    void failuresAreRedThoughTheEngineExits0() throws Exception {
        Babylon.testClass(
                box,
                "TestBad",
                "void testAssert() { throw new AssertionError(\"expected 1, found 2\"); }",
                "void testThrow() { throw new IllegalStateException(\"no kernel\"); }",
                "void testHalf() { throw new UnsupportedOperationException(\"no fp16\"); }");

        JsonResult report = box.report(1, "run", "--backend", "ffi-cuda");

        assertThat(report.tests("name", "outcome", "message"))
                .containsExactly(
                        "hat.test.TestArrays#testAdd passed ",
                        "hat.test.TestArrays#testAVeryLongNameThatTouchesTheDots passed ",
                        "hat.test.TestBad#testAssert failed expected 1, found 2",
                        "hat.test.TestBad#testThrow failed java.lang.IllegalStateException: no kernel",
                        "hat.test.TestBad#testHalf unsupported no fp16",
                        "violajones passed ");
        assertThat(box.lines("jvms")).containsExactly("hat.test.TestArrays", "hat.test.TestBad");
        assertThat(box.gpufleet("logs").exits(0).out()).contains("at hat.test.TestBad.testThrow");
    }

    @Test
    void aCrashIsNarrowedToItsMethodOrElseStaysWithItsClass() throws Exception {
        Babylon.testClass(
                box,
                "TestCrash",
                "void testA() {}",
                "void testB() { Gpu.segfault(); }",
                "void testC() { System.exit(0); }");
        Babylon.testClass(box, "TestTogether", "void testA() { Gpu.leak(); }", "void testB() { Gpu.leak(); }");

        JsonResult report = box.report(1, "run", "--backend", "ffi-cuda", "TestCrash", "TestTogether");

        assertThat(report.outcomes())
                .containsExactly(
                        "hat.test.TestCrash#testA passed",
                        "hat.test.TestCrash#testB crashed",
                        "hat.test.TestCrash#testC crashed",
                        "hat.test.TestTogether#testA passed",
                        "hat.test.TestTogether#testB passed",
                        "hat.test.TestTogether crashed");
        assertThat(box.gpufleet("logs", "--test", "TestCrash#testB").exits(0).out())
                .contains("SIGSEGV");
    }

    @Test
    void theWrongBackendIsNotGreen() throws Exception {
        box.fork
                .write("hat/.ffi-cuda-test", "-cp classes -Dbackend=OpenCLBackend standin.Engine\n")
                .commit();

        JsonResult report = box.report(3, "run", "--suite", "hat");

        assertThat(report.tests("backend", "outcome")).containsOnly("ffi-cuda not_run", "ffi-opencl passed");
        assertThat(report.tests("message").get(0)).contains("wrong backend", "OpenCLBackend");
    }

    @Test
    void oneMethodRunsAloneAndAMistypedOneIsNotGreen() throws Exception {
        assertThat(box.report(0, "run", "--backend", "ffi-cuda", "hat.test.TestArrays#testAdd")
                        .outcomes())
                .containsExactly("hat.test.TestArrays#testAdd passed");
        assertThat(box.lines("jvms")).containsExactly("hat.test.TestArrays#testAdd");

        assertThat(box.report(3, "run", "hat.test.TestArrays#testAd").outcomes())
                .isEmpty();
    }

    @Test
    void violaJonesMustFindItsFaces() throws Exception {
        box.fork.write("hat/faces", "1336").commit();

        assertThat(box.report(1, "run", "--suite", "violajones").outcomes()).containsOnly("violajones failed");
    }

    @Test
    void aJdkThatIsAlreadyBuiltIsNotCleaned() throws Exception {
        box.bash(
                        "git clone -q ../fork ~/repos/babylon && cd ~/repos/babylon && mkdir -p build/{jdk,linux} && touch build/{configured,linux/spec.gmk}")
                .exits(0);

        box.gpufleet("build-remote").exits(0);

        assertThat(box.lines("tools")).containsExactly("make images", "curl", "mvn");
    }

    @Test
    void aBackendWithoutAnArgumentFileGetsTheSuitesClassPathAndOpenClItsPlatform() throws Exception {
        box.program("clinfo", """
        printf '[POCL/*] CL_PLATFORM_NAME p\\n[POCL/0] CL_DEVICE_NAME cpu\\n[POCL/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_CPU\\n'
        printf '[INTEL/*] CL_PLATFORM_NAME i\\n[INTEL/0] CL_DEVICE_NAME UHD\\n[INTEL/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_GPU\\n'
        printf '[NV/*] CL_PLATFORM_NAME n\\n[NV/0] CL_DEVICE_NAME NVIDIA L4\\n[NV/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_GPU\\n'
        """);
        Sandbox.write(box.home.resolve("icd/intel.icd"), "/usr/lib/libigdrcl.so\n");
        Sandbox.write(box.home.resolve("icd/nvidia.icd"), "libnvidia-opencl.so.1\n");
        box.env.put("OCL_ICD_VENDORS", box.home.resolve("icd").toString());
        box.program("java", "echo $HAT $(ls $OCL_ICD_VENDORS) \"$@\" > $MARKS/$GPUFLEET_BACKEND");
        box.conf("RECIPE=hat", "BACKENDS=java-mt ffi-opencl");

        box.report(3, "run", "--suite", "hat");

        assertThat(box.lines("ffi-opencl"))
                .containsExactly(
                        "CHECK_SSA_LOWERING,PLATFORM:2,DEVICE:0 nvidia.icd @.ffi-opencl-test hat.test.TestArrays");
        assertThat(box.lines("java-mt").get(0))
                .startsWith("CHECK_SSA_LOWERING intel.icd")
                .endsWith(
                        ":build/hat-backend-java-mt-1.0.jar:build/hat-tests-1.0.jar hat.test.engine.HATTestEngine hat.test.TestArrays");
    }

    @Test
    void precisionErrorsAreToldFromUnsupportedTestsOfTheSameClass() throws Exception {
        Babylon.testClass(
                box,
                "TestMixed",
                "void testFine() {}",
                "void testHalf() { throw new UnsupportedOperationException(); }",
                "void testRounds() { throw new ArithmeticException(); }");

        assertThat(box.report(0, "run", "--backend", "ffi-cuda", "TestMixed").outcomes())
                .containsExactly(
                        "hat.test.TestMixed#testFine passed",
                        "hat.test.TestMixed#testHalf unsupported",
                        "hat.test.TestMixed#testRounds xfail");
    }
}
