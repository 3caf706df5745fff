package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Performance checks. */
class MetricsTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void aMetricIsHeldToItsModelsBaselineInItsDirectionOnAGpuOfItsOwn() throws Exception {
        FakeGpus gpus = FakeGpus.install(box, 1);
        box.conf("BACKENDS=cuda", "JOBS=4");
        box.checks(
                "gpu-memory = 1GiB\nfigures.latency { tests = \"timed*\", pattern = \"took (\\\\S+) us\", better = lower, tolerance = 20% }",
                "timed1",
                FakeGpus.counted("echo warm-up took 9999 us; echo took $(cat $MARKS/us) us; sleep 0.3"),
                "timed2",
                FakeGpus.counted("echo took 5 us; sleep 0.3"),
                "plain",
                FakeGpus.counted("sleep 0.3"));
        Files.writeString(
                box.confDir.resolve("recipe.conf"), "backends.cuda.needs = nvidia", StandardOpenOption.APPEND);

        assertThat(run("1,000.0", 0).servers("notes").get(0)).contains("no baseline for NVIDIA H100");
        assertThat(FakeGpus.mostAtOnce(box)).isOne();
        box.gpufleet("baseline", "--accept").exits(0);
        run("1200", 0);
        run("1", 0);
        assertThat(run("1.21e3", 1).tests("message", "figures").get(1))
                .contains("latency is 1210", "baseline of 1000 (+21.0%; the tolerance is 20%)", "baseline=1000");
        assertThat(run("nan", 1).tests("message").get(1)).contains("'nan', which is no number");

        Files.writeString(gpus.state().resolve("list"), "0|GPU-a|Default|80000|Tesla T4\n");
        assertThat(run("5000", 0).servers("notes").get(0)).contains("no baseline for Tesla T4");
        box.gpufleet("baseline", "--accept", "--test", "timed1").exits(0);
        Path file = box.confDir.resolve("gpufleet-baselines.json");
        assertThat(Files.readAllLines(file))
                .filteredOn(line -> line.contains("model"))
                .hasSize(3);
        Files.writeString(file, "<<<<<<< HEAD\n" + Files.readString(file));
        assertThat(box.gpufleet("run").exits(2).err()).contains("cannot read the baselines", "line 1");
    }

    @Test
    void aTestThatPrintsNoMetricFailsThoughItsNeighbourInTheFileDoes() throws Exception {
        box.fork
                .write("test_speed.py", "def test_fast():\n    print('rate 12')\n\ndef test_mute():\n    pass\n")
                .commit();
        box.recipe(
                "suites.s { runner = pytest, command = \"/usr/bin/python3 -m pytest -s\", figures.rate { pattern = \"rate (\\\\d+)\", better = higher } }");
        Programs.require(
                "pytest", box.bash("/usr/bin/python3 -m pytest --version").exit() == 0);

        assertThat(box.report(1, "run").tests("outcome", "message"))
                .satisfiesExactly(
                        fast -> assertThat(fast).isEqualTo("passed "),
                        mute -> assertThat(mute).startsWith("failed its output has no metric rate"));
    }

    private JsonResult run(String microseconds, int exit) throws Exception {
        Sandbox.write(box.mark("us"), microseconds);
        return box.report(exit, "run");
    }
}
