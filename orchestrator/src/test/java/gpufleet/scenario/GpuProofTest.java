package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Whether the tests opened the GPU. Plain files stand in for the device files, and {@code mkdir} for CUDA's driver. */
class GpuProofTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private static final String CUDA = "}\nbackends.cuda { needs = nvidia";
    private static final String START_CUDA = "mkdir -p \"${CUDA_CACHE_PATH:-$HOME/.nv/ComputeCache}\"";

    /** The agent reads its processes' files many times between two of these samples. */
    private static final String LINGER = (FakeGpus.SAMPLED + "; ").repeat(3) + "true";

    private Path dev;

    @BeforeEach
    void lab() throws Exception {
        box.conf("BACKENDS=cuda");
        FakeGpus.install(box, 1);
        dev = box.root.resolve("dev");
        Sandbox.write(dev.resolve("nvidia0"), "");
    }

    @Test
    void aFirstRunThatOpensNoGpuIsIncompleteAndSoIsItsRerun() throws Exception {
        box.checks("skip-exit = 77\n" + CUDA, "a", "true", "b", "exit 77");

        JsonResult report = box.report(3, "run");

        assertThat(report.servers("status", "problems").get(0))
                .startsWith("gpu_unused")
                .contains("cuda: no test opened the GPU", "CPU-only wheel", "1 of 2 tests skipped", "gpus = 0");
        assertThat(box.report(3, "run", "--failed").servers("status")).containsExactly("gpu_unused");

        box.checks("skip-exit = 77\n" + CUDA, "a", START_CUDA);
        box.report(0, "run", "--failed");
    }

    @Test
    void aSampleThatOutlastsTheTestsIsNoLeftoverProcess() throws Exception {
        box.fork
                .write("first.sh", START_CUDA)
                .write("last.sh", "touch $MARKS/gpus/slow; " + Sandbox.waitFor("gpus/asked"))
                .commit();
        box.recipe("""
                backends.cuda.needs = nvidia
                suites.first { runner = command, command = "bash first.sh" }
                suites.last { runner = command, command = "bash last.sh", gpus = 0, after = [first] }
                """);

        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("left processes running");
    }

    @Test
    void aQuickTestThatStartsCudaIsProofAndKeepsItsCache() throws Exception {
        String compile = START_CUDA + "; echo >> \"$CUDA_CACHE_PATH/kernel\"";
        box.checks(CUDA, "a", "true", "b", compile, "c", "[ -z \"${CUDA_CACHE_PATH-}\" ]");
        box.report(0, "run");
        box.report(0, "run");
        assertThat(Files.readAllLines(box.home.resolve(".nv/ComputeCache/kernel")))
                .hasSize(2);

        box.conf("BACKENDS=cuda", "SETUP=export CUDA_CACHE_PATH=\"$HOME/own cache\"");
        box.checks(CUDA, "c", "true");
        box.report(0, "run");
        assertThat(box.home.resolve("own cache/kernel")).exists();
    }

    @Test
    void aDeviceFileThatIsHeldIsProofUnlessTheManagementLibraryHoldsIt() throws Exception {
        box.checks(CUDA, "a", "exec 7< " + dev + "/nvidia0; " + LINGER);
        box.report(0, "run");

        box.checks(CUDA, "a", withLibrary("libnvidia-ml.so.1", "exec 7< " + dev + "/nvidia0; " + LINGER));
        box.report(3, "run");
    }

    @ParameterizedTest
    @CsvSource({"gfx90a, kfd", "Intel Arc, dri/renderD128"})
    void otherMakersHaveTheirOwnDeviceFiles(String model, String file) throws Exception {
        Sandbox.write(dev.resolve(file), "");
        box.program(
                "clinfo", "echo '[X/0] CL_DEVICE_NAME " + model + "'; echo '[X/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_GPU'");
        box.conf("BACKENDS=cl");
        String opencl = "}\nbackends.cl { needs = opencl";
        box.checks(opencl, "a", "true");
        box.report(3, "run");

        box.checks(opencl, "a", "exec 7< " + dev.resolve(file) + "; sleep 3");
        box.report(0, "run");
    }

    @Test
    void whatATestStartsInItsOwnContainerShowsInTheGpusMemory() throws Exception {
        Files.copy(Path.of("/bin/bash"), box.bin.resolve("docker"));
        box.checks(
                CUDA, "a", "docker -c 'touch $MARKS/started; " + Sandbox.waitFor("held") + "; " + LINGER + "; exit'");
        var run = box.gpufleet("run");
        Sandbox.until(() -> Files.exists(box.mark("started")));
        new FakeGpus(box.mark("gpus")).occupy(box, "GPU-a", 500);
        Files.createFile(box.mark("held"));

        run.exits(0);
    }

    @Test
    void noProofIsAskedOfASuiteWithoutGpusOrOfAServerWithoutDeviceFiles() throws Exception {
        box.checks("gpus = 0\n" + CUDA, "a", "true");
        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("opened");

        Files.delete(dev.resolve("nvidia0"));
        box.checks(CUDA);
        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("opened");
    }

    @Test
    void someOfTheTestsMayNeedNoGpu() throws Exception {
        String lint = "}\nsuites.lint { runner = command, command = \"[ ! -e $MARKS/bad ]\"\n";
        box.checks(lint + CUDA, "cpu", "true", "gpu", START_CUDA);

        assertThat(box.gpufleet("run").exits(0).out()).contains("cuda/lint: no test opened the GPU");
        assertThat(box.gpufleet("run", "cpu").exits(0).out()).contains("none of the chosen tests opened");
        box.report(0, "run", "--suite", "lint");

        Files.createFile(box.mark("bad"));
        box.report(1, "run");
        Files.delete(box.mark("bad"));
        assertThat(box.gpufleet("triage").out()).doesNotContain("GPU", "gpu_unused");
        box.report(0, "run", "--failed");
    }

    @Test
    void aSuiteBesideOthersMustNotLoadACpuOnlyBuildOrLeaveTheGpuThatItHad() throws Exception {
        String kernels = "}\nsuites.kernels { runner = command, command = \"mkdir -p $CUDA_CACHE_PATH\"\n";
        box.checks(kernels + CUDA, "a", withLibrary("libtorch_cpu.so", "sleep 2; " + LINGER));
        assertThat(box.report(3, "run").servers("problems").get(0))
                .contains("cuda/checks: no test opened the GPU; its PyTorch is a CPU-only build");

        box.checks(kernels + CUDA, "a", FakeGpus.holdUntilSampled(1000));
        box.report(0, "run");
        box.checks(kernels + CUDA, "a", "true");
        box.report(3, "run");
        box.report(3, "run", "--suite", "checks");
    }

    @Test
    void aPoolIsJudgedAsOne() throws Exception {
        box.conf("BACKENDS=cuda", "SERVERS=x y", "POOL=p");
        box.timings("pool p", "cuda/checks", Map.of("cpu", 10.0, "gpu", 10.0));
        box.checks(CUDA, "cpu", "true", "gpu", START_CUDA);
        box.gpufleet("run", "--detach").exits(0);
        box.awaitAgents();
        assertThat(box.gpufleet("attach").exits(0).out()).contains("no test of the shard of");

        box.checks(CUDA, "gpu", "true");
        assertThat(box.report(3, "run").servers("status")).contains("gpu_unused");
    }

    /** Shell that runs the script in a process that has loaded an empty library of this name. */
    private String withLibrary(String name, String script) throws Exception {
        Path library = box.root.resolve(name);
        box.bash(Programs.require("gcc") + " -shared -x c /dev/null -o " + library)
                .exits(0);
        return "LD_PRELOAD=" + library + " bash -c '" + script + "'";
    }
}
