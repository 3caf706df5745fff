package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The built-in hat recipe and the old script's flags, against the stand-in for Babylon in test resources. */
class HatIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private static final String TESTS = "hat/tests/src/main/java/hat/test/";

    @BeforeEach
    void babylon() throws Exception {
        Path standIn = Sandbox.PROJECT.resolve("orchestrator/src/test/resources/babylon");
        box.bash("cp -R " + standIn + "/repo/. ../fork && cp " + standIn + "/bin/* ../bin && chmod +x ../bin/*")
                .exits(0);
        Cards.install(box, 1);
        testClass("TestArrays", "void testAdd() {}", "void testAVeryLongNameThatTouchesTheDots() { Gpu.print(); }");
        conf("local", "ffi-cuda ffi-opencl");
    }

    @Test
    void anOldConfigurationWorksWithTheOldFlagsOverSsh() throws Exception {
        Fleet fleet = new Fleet(box).with("gpu1", "gpu2");
        // The old file cannot name an ssh configuration, and the account's own must stay untouched.
        box.program("ssh", "exec " + Programs.require("ssh") + " -F " + fleet.config + " \"$@\"");
        conf("gpu1 gpu2", "ffi-cuda ffi-opencl");

        assertThat(oldScript("--build-babylon").exits(0).out()).containsPattern("gpu2 +ok built jdk, jextract, hat");
        assertThat(oldScript("--build-hat").exits(0).out()).containsPattern("gpu2 +ok built hat ");
        assertThat(oldScript("--tests").exits(0).out()).containsPattern("gpu2 +ok 3 passed +ok 3 passed");
        assertThat(oldScript("").exits(0).out()).contains("gpu1: hat is up to date", "GREEN: 12 passed on 2 servers");
        assertThat(fleet.home("gpu1").resolve("repos/babylon/hat/jextract-25/bin"))
                .isDirectory();
        oldScript("--build-hat --tests").exits(2);
        assertThat(oldScript("--generate-config-file").exits(2).err()).contains("exists already");
    }

    @Test
    void aChangeUnderHatSparesTheJdkAndKeepsSetupSh() throws Exception {
        box.gpufleet("build-remote").exits(0);
        Path setup = box.home.resolve("repos/babylon/hat/setup.sh");
        String edited = Files.readString(setup) + "export MINE=1\n";
        Files.writeString(setup, edited);

        testClass("TestMore", "void testIt() {}");
        box.gpufleet("build-remote").exits(0);
        assertThat(box.lines("tools")).containsExactly("configure", "make clean", "make images", "curl", "mvn", "mvn");

        box.fork.write("src/Object.java", "changed").commit();
        box.gpufleet("build-remote").exits(0);
        assertThat(box.lines("tools").subList(6, 10)).containsExactly("configure", "make clean", "make images", "mvn");
        assertThat(setup).hasContent(edited);
    }

    @Test
    void failuresAreRedThoughTheEngineExits0() throws Exception {
        testClass(
                "TestBad",
                "void testAssert() { throw new AssertionError(\"expected 1, found 2\"); }",
                "void testThrow() { throw new IllegalStateException(\"no kernel\"); }",
                "void testHalf() { throw new UnsupportedOperationException(\"no fp16\"); }");

        Report report = box.report(1, "run", "--backend", "ffi-cuda");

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
        testClass(
                "TestCrash", "void testA() {}", "void testB() { Gpu.segfault(); }", "void testC() { System.exit(0); }");
        testClass("TestTogether", "void testA() { Gpu.leak(); }", "void testB() { Gpu.leak(); }");

        Report report = box.report(1, "run", "--backend", "ffi-cuda", "TestCrash", "TestTogether");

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

        Report report = box.report(3, "run", "--suite", "hat");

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

    private void conf(String servers, String backends) throws Exception {
        Sandbox.write(
                box.lab.resolve("remoteTesting.conf"),
                "SERVERS=" + servers + "\nREMOTE_USERS=" + System.getProperty("user.name") + "\nBACKENDS=" + backends
                        + "\nFORK=" + box.fork.dir() + "\nREMOTE_PATH=repos/babylon/hat\nBRANCH=main\n");
    }

    private Started oldScript(String flags) throws Exception {
        return box.bash(Sandbox.PROJECT.resolve("scripts/remoteTesting.sh") + " " + flags);
    }

    private void testClass(String name, String... methods) throws Exception {
        String source = "package hat.test;\nimport standin.*;\npublic class " + name + " {\n@HatTest\npublic "
                + String.join("\n@HatTest\npublic ", methods) + "\n}\n";
        box.fork.write(TESTS + name + ".java", source).commit();
    }
}
