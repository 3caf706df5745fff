package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.FakeGpus;
import gpufleet.support.Fleet;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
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
        FakeGpus.install(box, 1);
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

    private void conf(String servers, String backends) throws Exception {
        Sandbox.write(
                box.confDir.resolve("remoteTesting.conf"),
                "SERVERS=" + servers + "\nREMOTE_USERS=" + System.getProperty("user.name") + "\nBACKENDS=" + backends
                        + "\nFORK=" + box.fork.dir() + "\nREMOTE_PATH=repos/babylon/hat\nBRANCH=main\n");
    }

    private ChildProcess oldScript(String flags) throws Exception {
        return box.bash(Sandbox.PROJECT.resolve("scripts/remoteTesting.sh") + " " + flags);
    }

    private void testClass(String name, String... methods) throws Exception {
        String source = "package hat.test;\nimport standin.*;\npublic class " + name + " {\n@HatTest\npublic "
                + String.join("\n@HatTest\npublic ", methods) + "\n}\n";
        box.fork.write(TESTS + name + ".java", source).commit();
    }
}
