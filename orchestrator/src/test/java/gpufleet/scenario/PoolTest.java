package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Splitting a suite over a pool, and failover within it. */
class PoolTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private static final List<String> TESTS =
            IntStream.rangeClosed(1, 24).mapToObj(Integer::toString).toList();

    @BeforeEach
    void pool() throws Exception {

        box.conf("SERVERS=a b c", "POOL=p", "JOBS=1");
        suite("true");
    }

    @Test
    void membersSplitTheTestsByTimeAndOthersRunThemAll() throws Exception {
        box.conf("SERVERS=a b c", "POOL=p", "[server c]", "POOL=");
        box.timings("pool p", "cpu/s", Map.of("1", 100.0, "2", 50.0, "3", 25.0, "4", 25.0));

        // With no controller, each keeps what it was given.
        box.gpufleet("run", "--detach").exits(0);
        box.awaitAgents();
        List<String> ran = box.report(0, "attach").tests("server", "name");
        assertThat(ran.stream().filter(test -> !test.startsWith("c")).map(test -> test.substring(2)))
                .containsExactlyInAnyOrderElementsOf(TESTS);
        assertThat(box.lines("ran")).hasSize(48).containsExactlyInAnyOrderElementsOf(ran);
        assertThat(ran).containsAll(ran.contains("a 1") ? List.of("b 2", "b 3", "b 4") : List.of("a 2", "a 3", "a 4"));
    }

    @Test
    void theShardOfAMemberThatIsDownMoves() throws Exception {
        box.unreachable().add("down");
        box.conf("SERVERS=a down c", "POOL=p");
        suite(
                "echo said $GPUFLEET_TEST; [ -z \"$(ls -d ~/.gpufleet/jobs/$(ls ~/.gpufleet/jobs | tail -n 1) | grep @2)\" ]");

        JsonResult report = box.report(0, "run");
        assertEachRanOnce(report);
        assertThat(report.servers("name", "status", "problems"))
                .containsExactly("a ok []", "down unreachable []", "c ok []");
        assertThat(box.report(0, "report").json()).isEqualTo(report.json());
        box.gpufleet("run", "--failed").exits(2);

        // Members that have ended get the rest as second jobs.
        box.gpufleet("run", "--detach").exits(3);
        box.awaitAgents();
        String moved = box.report(1, "attach").outcomes().stream()
                .filter(test -> test.endsWith("failed"))
                .findFirst()
                .orElseThrow()
                .split(" ", 2)[0];
        assertThat(box.gpufleet("logs").exits(0).out()).contains("said " + moved + "\n");
        assertThat(box.gpufleet("report").exits(1).out()).containsPattern("log: \\S+@2/logs/");
    }

    @Test
    void anIdleMemberTakesWhatAnotherHasNotStarted() throws Exception {
        suite("if [ $GPUFLEET_SERVER = b ]; then touch $MARKS/stuck; " + untilAllHaveStarted() + "; else "
                + Sandbox.waitFor("stuck") + "; fi");

        JsonResult report = box.report(0, "run");

        assertEachRanOnce(report);
        assertThat(report.tests("server")).filteredOn("b"::equals).hasSize(1);
    }

    @Test
    void whatASuiteComesAfterRunsOnEveryMemberAndHasOneResult() throws Exception {
        box.recipe("""
                suites.prepare { runner = command, command = "touch made; [ ! -e $MARKS/fail-$GPUFLEET_SERVER ]" }
                suites.use { runner = command, list = "seq 24", command = "test -e made", after = [prepare] }
                """);

        assertThat(box.report(0, "run").tests("suite")).hasSize(25).containsOnlyOnce("prepare");

        Files.createFile(box.mark("fail-b"));
        assertThat(box.report(1, "run").tests("suite", "server", "outcome"))
                .hasSize(25)
                .contains("prepare b failed");
    }

    @Test
    void aMemberWithoutTheGpuHandsThatBackendOnWhileTheOthersRun() throws Exception {
        Programs.require("a machine without NVIDIA's driver", !Files.exists(Path.of("/dev/nvidiactl")));
        FakeGpus.install(box, 2);
        box.conf("SERVERS=a b", "POOL=p", "BACKENDS=cuda", "[server b]", HardwareTest.NO_TOOL);

        ChildProcess run = box.gpufleet("run").exits(0);

        assertThat(run.out()).contains("what b leaves unfinished moves to a").doesNotContain("running the unfinished");
        assertEachRanOnce(box.report(0, "report"));
    }

    @Test
    void aMemberWithoutTheGpuHandsThatBackendOnWhenSomeoneAttaches() throws Exception {
        Programs.require("a machine without NVIDIA's driver", !Files.exists(Path.of("/dev/nvidiactl")));
        FakeGpus.install(box, 2);
        box.conf("SERVERS=a b", "POOL=p", "BACKENDS=cuda", "[server b]", HardwareTest.NO_TOOL);

        box.gpufleet("run", "--detach").exits(0);
        box.awaitAgents();
        box.gpufleet("status").exits(3);
        assertThat(box.report(3, "report").get("problems").toString()).contains("nobody has run the shard of b");

        assertEachRanOnce(box.report(0, "attach"));
    }

    @Test
    void membersThatListDifferentTestsAreNotGreen() throws Exception {
        box.recipe("suites.s { runner = command, command = true, list = \"seq 24; echo only-$GPUFLEET_SERVER\" }");

        assertThat(box.report(3, "run").get("problems").toString()).contains("list different tests");
    }

    @Test
    void anEmptyShardIsFineButNothingPassingIsNot() throws Exception {
        assertThat(box.report(0, "run", "7").tests("name")).containsExactly("7");

        suite("exit 77");
        assertThat(box.report(3, "run").get("problems").toString()).contains("no test passed");
    }

    private static String untilAllHaveStarted() {
        return "for _ in $(seq 600); do [ $(wc -l < $MARKS/ran) -ge 24 ] && break; sleep 0.05; done";
    }

    private void assertEachRanOnce(JsonResult report) throws Exception {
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

    @Test
    void aMemberThatIsBackBeforeTheOthersEndKeepsItsShard() throws Exception {
        suite(Sandbox.waitFor("go"));
        box.gpufleet("run", "--detach").exits(0);
        box.unreachable().add("b");
        ChildProcess attached = box.gpufleet("attach");
        Sandbox.until(() -> attached.out().contains("b: UNREACHABLE"));
        box.unreachable().clear();
        Files.createFile(box.mark("go"));
        attached.exits(0);
        assertEachRanOnce(box.report(0, "report"));
    }
}
