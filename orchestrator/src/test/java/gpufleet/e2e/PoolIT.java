package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Pools of real OpenSSH servers. */
class PoolIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private static final List<String> TESTS =
            IntStream.rangeClosed(1, 24).mapToObj(Integer::toString).toList();

    private Fleet fleet;

    @BeforeEach
    void pool() throws Exception {
        fleet = new Fleet(box).with("a", "b", "c");
        fleet.conf("a b c", "POOL=p", "JOBS=1");
        suite("true");
    }

    @Test
    void membersSplitTheTestsByTimeAndOthersRunThemAll() throws Exception {
        suite("case $GPUFLEET_TEST in 1|2) sleep 1 ;; esac");
        fleet.conf("a b c", "POOL=p", "[server c]", "POOL=");
        for (int run = 0; run < 2; run++) {
            List<String> ran = box.report(0, "run").tests("server", "name");
            assertThat(ran.stream().filter(test -> !test.startsWith("c")).map(test -> test.substring(2)))
                    .containsExactlyInAnyOrderElementsOf(TESTS);
            assertThat(box.lines("ran")).hasSize(48).containsExactlyInAnyOrderElementsOf(ran);
            Files.delete(box.mark("ran"));
            assertThat(run == 0 || ran.contains("a 1") != ran.contains("a 2"))
                    .as("the long tests are apart")
                    .isTrue();
        }
    }

    @Test
    void theShareOfAMemberThatIsDownMoves() throws Exception {
        fleet.alias("down", Fleet.closedPort());
        fleet.conf("a down c", "POOL=p");
        suite(
                "echo said $GPUFLEET_TEST; [ -z \"$(ls -d ~/.gpufleet/jobs/$(ls ~/.gpufleet/jobs | tail -n 1) | grep @2)\" -o ! -e $MARKS/fail ]");

        Report report = box.report(0, "run");
        assertEachRanOnce(report);
        assertThat(report.servers("name", "status", "problems"))
                .containsExactly("a ok []", "down unreachable []", "c ok []");
        assertThat(box.report(0, "report").json()).isEqualTo(report.json());
        box.gpufleet("run", "--failed").exits(2);

        Files.createFile(box.mark("fail"));
        String moved = box.report(1, "run").outcomes().stream()
                .filter(test -> test.endsWith("failed"))
                .findFirst()
                .orElseThrow()
                .split(" ", 2)[0];
        assertThat(box.gpufleet("logs").exits(0).out()).contains("said " + moved + "\n");
        assertThat(box.gpufleet("report").exits(1).out()).containsPattern("log: \\S+@2/logs/");
    }

    @Test
    void aLostMemberKeepsWhatItFinishedAndTheRestMovesOnce() throws Exception {
        suite("if [ $GPUFLEET_SERVER = b ] && [ $(grep -c ^b $MARKS/ran) = 3 ]; then kill -KILL $PPID; fi");

        Report report = box.report(0, "run");

        assertThat(report.tests("name")).containsExactlyInAnyOrderElementsOf(TESTS);
        assertThat(report.tests("server")).filteredOn("b"::equals).hasSize(2);
        assertThat(box.lines("ran")).hasSize(25);
        assertThat(report.servers("status")).containsExactly("ok", "lost", "ok");
    }

    @Test
    void anHeirThatIsLostTooLeavesTheRunIncomplete() throws Exception {
        fleet.alias("down", Fleet.closedPort());
        fleet.conf("a down", "POOL=p", "JOBS=1");
        suite("if ls ~/.gpufleet/jobs | grep -q @2; then kill $PPID; sleep 5; fi");

        Report report = box.report(3, "run");

        assertThat(report.tests("name")).containsExactlyInAnyOrderElementsOf(TESTS);
        assertThat(report.tests("outcome")).containsOnly("passed", "not_run");
        box.report(3, "attach");
        assertThat(Sandbox.children(fleet.home("a").resolve(".gpufleet/jobs"))).hasSize(2);
    }

    @Test
    void aMemberWithoutTheCardHandsThatBackendOnWhenSomeoneAttaches() throws Exception {
        Programs.require("a machine without NVIDIA's driver", !Files.exists(Path.of("/dev/nvidiactl")));
        Cards.install(box, 2);
        fleet.conf("a b", "POOL=p", "BACKENDS=cuda", "[server b]", HardwareIT.NO_TOOL);

        box.gpufleet("run", "--detach").exits(0);
        Sandbox.until(() -> box.agents().isEmpty());
        box.gpufleet("status").exits(3);
        assertThat(box.report(3, "report").get("problems").toString()).contains("nobody has run the share of b");

        assertEachRanOnce(box.report(0, "attach"));
    }

    @Test
    void membersThatListDifferentTestsAreNotGreen() throws Exception {
        box.recipe("suites.s { runner = command, command = true, list = \"seq 24; echo only-$GPUFLEET_SERVER\" }");

        assertThat(box.report(3, "run").get("problems").toString()).contains("list different tests");
    }

    @Test
    void anEmptyShareIsFineButNothingPassingIsNot() throws Exception {
        assertThat(box.report(0, "run", "7").tests("name")).containsExactly("7");

        suite("exit 77");
        assertThat(box.report(3, "run").get("problems").toString()).contains("no test passed");
    }

    private void assertEachRanOnce(Report report) throws Exception {
        assertThat(report.tests("name")).containsExactlyInAnyOrderElementsOf(TESTS);
        assertThat(box.lines("ran")).containsExactlyInAnyOrderElementsOf(report.tests("server", "name"));
    }

    private void suite(String script) throws Exception {
        box.fork
                .write("check", "echo $GPUFLEET_SERVER $GPUFLEET_TEST >> $MARKS/ran\n" + script + "\n")
                .commit();
        box.recipe(
                "backends.cuda.needs = nvidia\nsuites.s { runner = command, list = \"seq 24\", command = \". ./check\", skip-exit = 77 }");
    }
}
