package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Backends and GPUs. A script stands in for nvidia-smi. */
class HardwareTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    /** Hides any real GPU of this machine from the probe. */
    static final String NO_TOOL = "SETUP=command() { [ \"$2\" != nvidia-smi ] && builtin command \"$@\"; }";

    @BeforeEach
    void project() throws Exception {
        box.recipe("""
                backends.cuda.needs = nvidia
                suites.s { runner = command, list = "seq 4", command = \"""
                  card=${CUDA_VISIBLE_DEVICES-none}; echo "$GPUFLEET_BACKEND ${card:0:8}" >> $MARKS/cards
                  [ $GPUFLEET_BACKEND = cpu ] || { mkdir $MARKS/$card && sleep 0.3 && rmdir $MARKS/$card; }
                \""" }
                """);
        box.conf("BACKENDS=cpu cuda", "JOBS=4");
    }

    @Test
    void eachUnitHasAGpuToItself() throws Exception {
        FakeGpus.install(box, 2);

        JsonResult report = box.report(0, "run");

        assertThat(box.lines("cards")).containsOnly("cpu none", "cuda GPU-a", "cuda GPU-b");
        assertThat(report.tests("backend", "cards")).containsOnly("cpu []", "cuda [GPU-a]", "cuda [GPU-b]");
        assertThat(report.servers("backends").get(0))
                .contains("{model=NVIDIA H100 80GB HBM3, uuid=GPU-b, memory=83886080000, driver=580.178.04}");
    }

    @ParameterizedTest
    @ValueSource(strings = {"GPUS=1", "GPUS=GPU-b", "SETUP=export CUDA_VISIBLE_DEVICES=1"})
    void onlyTheAllowedGpuIsUsed(String setting) throws Exception {
        FakeGpus.install(box, 2);
        box.conf("BACKENDS=cuda", setting);

        box.report(0, "run");

        assertThat(box.lines("cards")).containsOnly("cuda GPU-b");
    }

    @Test
    void aBrokenDriverIsAFaultAndTheOtherBackendsRun() throws Exception {
        box.program("nvidia-smi", "echo 'Failed to initialize NVML: Driver/library version mismatch'; exit 18");

        JsonResult report = box.report(3, "run");

        assertThat(report.servers("status", "problems").get(0))
                .startsWith("gpu_fault")
                .contains("version mismatch");
        assertThat(report.tests("backend", "outcome")).containsOnly("cpu passed");
    }

    @Test
    void absenceIsFineOnlyIfTheBackendRanElsewhereAndWasNeverHere() throws Exception {
        Programs.require("a machine without NVIDIA's driver", !Files.exists(Path.of("/dev/nvidiactl")));
        FakeGpus.install(box, 2);

        box.conf("SERVERS=gpu mac", "BACKENDS=cpu cuda", "[server mac]", NO_TOOL);
        assertThat(box.gpufleet("run").exits(0).out()).containsPattern("mac +ok 4 passed +absent");
        assertThat(box.gpufleet("run", "--server", "mac").exits(3).out()).contains("cuda ran nowhere");

        box.conf("SERVERS=gpu mac", "BACKENDS=cpu cuda", "[server mac]", NO_TOOL, "BACKENDS=cpu cuda");
        assertThat(box.gpufleet("run").exits(3).out()).contains("the server's section names it");

        box.conf("SERVERS=gpu mac", "BACKENDS=cpu cuda", "[server gpu]", NO_TOOL);
        Files.delete(box.confDir.resolve(".gpufleet/past.json"));
        assertThat(box.gpufleet("run").exits(3).out()).contains("GPU FAULT gpu", "an earlier run found the hardware");
    }
}
