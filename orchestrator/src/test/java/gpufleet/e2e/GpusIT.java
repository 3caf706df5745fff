package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.FakeGpus;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Leases, other people's jobs, memory and failing GPUs, with stand-ins for the GPUs. */
class GpusIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private static final String CUDA = "}\nbackends.cuda { needs = nvidia";

    @BeforeEach
    void lab() throws Exception {
        box.conf("BACKENDS=cuda", "JOBS=4");
    }

    @Test
    void twoRunsInTwoCheckoutsNeverShareAGpu() throws Exception {
        FakeGpus.install(box, 1);
        String script = FakeGpus.counted("echo $PWD >> $MARKS/order; sleep 0.4");
        box.checks(CUDA, "a", Sandbox.waitFor("go") + "; " + script, "b", script, "c", script);
        Path second = box.confDir.resolve("second.conf");
        Files.writeString(second, Files.readString(box.confDir.resolve("remoteTesting.conf")) + "REMOTE_PATH=other\n");

        ChildProcess one = box.gpufleet("run");
        ChildProcess other = box.gpufleet("run", "-c", second.toString());
        Sandbox.until(
                () -> (one.out() + other.out()).contains("waiting for a GPU: another gpufleet run holds the GPUs"));
        Files.createFile(box.mark("go"));
        one.exits(0);
        other.exits(0);

        assertThat(FakeGpus.mostAtOnce(box)).isEqualTo(1);
        assertThat(box.lines("order").subList(0, 2)).as("they take turns").doesNotHaveDuplicates();
        assertThat(Files.getPosixFilePermissions(box.root.resolve("gpufleet-GPU-a.lease")))
                .hasSize(6);
    }
}
