package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Leases, other people's jobs, memory and failing cards, with stand-ins for the cards. */
class CardsIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private static final String CUDA = "}\nbackends.cuda { needs = nvidia";

    @BeforeEach
    void lab() throws Exception {
        box.conf("BACKENDS=cuda", "JOBS=4");
    }

    @Test
    void twoRunsInTwoCheckoutsNeverShareACard() throws Exception {
        Cards.install(box, 1);
        String script = Cards.counted("echo $PWD >> $MARKS/order; sleep 0.4");
        box.checks(CUDA, "a", Sandbox.waitFor("go") + "; " + script, "b", script, "c", script);
        Path second = box.lab.resolve("second.conf");
        Files.writeString(second, Files.readString(box.lab.resolve("remoteTesting.conf")) + "REMOTE_PATH=other\n");

        Started one = box.gpufleet("run");
        Started other = box.gpufleet("run", "-c", second.toString());
        Sandbox.until(
                () -> (one.out() + other.out()).contains("waiting for a card: another gpufleet run holds the cards"));
        Files.createFile(box.mark("go"));
        one.exits(0);
        other.exits(0);

        assertThat(Cards.mostAtOnce(box)).isEqualTo(1);
        assertThat(box.lines("order").subList(0, 2)).as("they take turns").doesNotHaveDuplicates();
        assertThat(Files.getPosixFilePermissions(box.root.resolve("gpufleet-GPU-a.lease")))
                .hasSize(6);
    }

    @Test
    void someoneElsesJobIsWaitedForUpToTheLimitAndLeftAlone() throws Exception {
        Started job = Cards.install(box, 1).occupy(box, "GPU-a", 70_000);
        box.checks(CUDA, "a", "true");
        box.conf("BACKENDS=cuda", "GPU_WAIT=2s");

        Report report = box.report(3, "run");
        assertThat(report.outcomes()).containsExactly("a not_run");
        assertThat(report.servers("status", "problems").get(0))
                .startsWith("gpu_busy")
                .contains("70000 MiB", "pid " + job.process().pid(), "GPU_WAIT");

        box.checks("gpu-memory = 5GiB\n" + CUDA);
        box.report(0, "run");

        box.checks(CUDA);
        box.conf("BACKENDS=cuda");
        Started run = box.gpufleet("run");
        Sandbox.until(() -> run.out().contains("waiting for a card: 70000 MiB"));
        assertThat(job.process().isAlive()).isTrue();
        job.process().destroy();
        run.exits(0);
    }

    @Test
    void aBusyCardIsPassedOver() throws Exception {
        Cards.install(box, 2).occupy(box, "GPU-a", 2566);
        box.checks(CUDA, "a", "true", "b", "true");

        assertThat(box.report(0, "run").tests("cards")).containsOnly("[GPU-b]");
    }

    @Test
    void autoPacksByWhatTheLastRunUsed() throws Exception {
        Cards.install(box, 1);
        String script = Cards.counted("hold 20000 1.5");
        box.checks("gpu-memory = auto\n" + CUDA, "a", script, "b", script, "c", script, "d", script);

        Report first = box.report(0, "run");
        assertThat(Cards.mostAtOnce(box)).isEqualTo(1);
        assertThat(first.tests("peak_gpu_memory", "seen_on_gpu")).containsOnly((20_000L << 20) + " true");
        assertThat(first.tests("peak_memory")).allMatch(bytes -> Long.parseLong(bytes) > 1 << 20);

        box.report(0, "run");
        assertThat(Cards.mostAtOnce(box)).isEqualTo(3);
    }

    @Test
    void aCardInExclusiveModeIsNotShared() throws Exception {
        Cards.install(box, 1, "Exclusive_Process");
        box.checks("gpu-memory = 1GiB\n" + CUDA, "a", Cards.counted("sleep 0.5"), "b", Cards.counted("sleep 0.5"));

        box.report(0, "run");

        assertThat(Cards.mostAtOnce(box)).isEqualTo(1);
    }

    @Test
    void whatRunsOutOfMemoryWhileSharingRunsAloneAndIsBlamedOnlyThen() throws Exception {
        Cards.install(box, 1);
        box.checks(
                "gpu-memory = 1GiB\n" + CUDA,
                "a",
                "hold 50000 2",
                "b",
                "hold 50000 2",
                "greedy",
                "echo >> $MARKS/greedy; hold 90000 0",
                "wrong",
                "echo >> $MARKS/wrong; false");

        Report report = box.report(1, "run");

        assertThat(report.tests("name", "outcome", "attempts"))
                .containsExactly("a passed 1", "b passed 1", "greedy failed 1", "wrong failed 1");
        assertThat(report.servers("notes").get(0)).containsPattern("'[ab]' ran out of GPU memory");
        assertThat(box.lines("greedy")).hasSize(2);
        assertThat(box.lines("wrong")).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"sleep 0.5", "true"})
    void aDetachedChildThatHoldsMemoryIsEndedAndReported(String rest) throws Exception {
        Cards.install(box, 1);
        box.checks(
                CUDA,
                "a",
                "setsid hold 70000 200 >/dev/null 2>&1 & echo $! > $MARKS/child; " + rest,
                "b",
                "sleep 1.5; hold 70000 0");

        Report report = box.report(0, "run");

        assertThat(report.servers("notes").get(0)).contains("left processes running, which were ended");
        assertThat(Sandbox.running(box.pidIn("child"))).isFalse();
    }

    @Test
    void memoryThatDoesNotComeBackIsReportedAndTheCardAvoided() throws Exception {
        Cards cards = Cards.install(box, 2);
        box.conf("BACKENDS=cuda", "JOBS=1");
        box.checks(CUDA, "a", "echo 60000 > " + cards.state() + "/kept/$CUDA_VISIBLE_DEVICES; false", "b", "true");

        Report report = box.report(1, "run");

        assertThat(report.servers("notes").get(0)).contains("60000 MiB of GPU memory did not come back after 'a'");
        assertThat(report.tests("name", "cards")).containsExactly("a [GPU-a]", "b [GPU-b]");
    }

    @ParameterizedTest
    @ValueSource(strings = {"exit 1", "exit 77"})
    void aCardThatFailsIsWithdrawnAndItsWorkMoves(String end) throws Exception {
        Cards cards = Cards.install(box, 2);
        String script = "[ $CUDA_VISIBLE_DEVICES = GPU-b ] || { touch " + cards.state() + "/lost/GPU-a; " + end + "; }";
        box.checks("skip-exit = 77\n" + CUDA, "a", script, "b", script, "c", script);

        Report report = box.report(0, "run");

        assertThat(report.tests("outcome", "attempts", "cards")).hasSize(3).containsOnly("passed 1 [GPU-b]");
        assertThat(report.servers("notes").get(0)).contains("(GPU-a) failed and was withdrawn", "GPU is lost");
    }

    @Test
    void withNoCardLeftNoTestIsBlamed() throws Exception {
        Cards cards = Cards.install(box, 1);
        box.checks(CUDA, "a", "true", "b", "touch " + cards.state() + "/lost/GPU-a; false", "c", "true");

        Report report = box.report(3, "run");

        assertThat(report.outcomes()).containsExactly("a passed", "b not_run", "c not_run");
        assertThat(report.servers("status")).containsExactly("gpu_fault");
    }

    @Test
    void aSuiteThatHasLeftItsCardForTheCpuIsNotGreen() throws Exception {
        Cards.install(box, 1);
        box.checks(CUDA, "a", "[ -e $MARKS/broken ] && exec sleep 3.2; hold 1000 1.5");
        box.report(0, "run");

        Files.createFile(box.mark("broken"));
        Report report = box.report(3, "run");

        assertThat(report.tests("outcome", "seen_on_gpu")).containsExactly("passed false");
        assertThat(report.servers("status")).containsExactly("gpu_unused");
    }
}
