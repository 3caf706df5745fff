package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs in which no test fails, and which still must not be taken for green. */
class NeverGreenByMistakeTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void aSuiteThatLostMostOfItsTestsIsIncompleteUntilThatIsAccepted() throws Exception {
        dynamicSuite(12, "");
        box.report(0, "run");
        dynamicSuite(3, "");

        assertThat(box.gpufleet("run").exits(3).out()).contains("9 of the 12 tests", "baseline --accept");
        box.report(3, "run");
        box.gpufleet("baseline", "--accept").exits(0);
        box.report(0, "run");
    }

    @ParameterizedTest
    @CsvSource({"12, 6, '', 0", "12, 5, '', 3", "5, 1, '', 0", "12, 1, max-drop = off, 0", "20, 15, max-drop = 10%, 3"})
    void theShareThatMayGoIsASuitesKey(int before, int after, String keys, int exit) throws Exception {
        dynamicSuite(before, keys);
        box.report(0, "run");
        dynamicSuite(after, keys);

        box.report(exit, "run");
    }

    @Test
    void aRunFromAClockThatWasAheadDoesNotStayTheLatest() throws Exception {
        box.checks("", "a", "true");
        String green = (String) box.report(0, "run").get("run");
        Path future = box.latestRun().resolveSibling("2099" + green.substring(4));
        Files.move(box.latestRun(), future);
        Path plan = future.resolve("plan.json");
        Files.writeString(
                plan, Files.readString(plan).replace(green, future.getFileName().toString()));
        box.conf("KEEP=1");
        box.checks("", "a", "false");

        Object red = box.report(1, "run").get("run");

        assertThat(box.report(1, "attach").get("run")).isEqualTo(red);
    }

    @Test
    void afterAStartThatFailedThePreviousRunIsNotTheAnswer() throws Exception {
        box.checks("", "a", "true");
        String green = (String) box.report(0, "run").get("run");
        Path away = Files.move(box.fork.dir(), box.root.resolve("away"));
        assertThat(box.gpufleet("run").exit()).isNotZero();

        for (String command : List.of("attach", "status", "report")) {
            assertThat(box.gpufleet(command).exit()).as(command).isNotZero();
            box.gpufleet(command, green).exits(0);
        }
        Files.move(away, box.fork.dir());
        box.report(0, "run");
        box.gpufleet("attach").exits(0);
    }

    @Test
    void aBrokenBuildIsNotCalledNoChange() throws Exception {
        box.recipe(
                "build = [{ name = make, command = \"test ! -e broken\" }]\nsuites.s { runner = command, command = true }");
        box.report(0, "run");
        assertThat(box.gpufleet("run").exits(0).out()).contains("No change");
        box.fork.write("broken", "").commit();

        assertThat(box.gpufleet("run").exits(1).out()).doesNotContain("No change");
    }

    @Test
    void uncommittedEditsAreSaidToBeLeftOut() throws Exception {
        box.checks("", "a", "true");
        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("uncommitted");
        box.fork.write("checks/a", "false");

        assertThat(box.gpufleet("run").exits(0).out()).contains("uncommitted changes", "--worktree");
    }

    @Test
    void aPatternThatMatchesNoTestIsReported() throws Exception {
        box.checks("disabled = [renamed], known-failures = [{ tests = [removed], reason = r }]", "a", "true");

        assertThat(box.report(0, "run").get("notes").toString()).contains("'renamed'", "'removed'");
    }

    private void dynamicSuite(int tests, String keys) throws Exception {
        box.fork
                .write(
                        "report.xml",
                        "<testsuite>"
                                + IntStream.range(0, tests)
                                        .mapToObj(i -> "<testcase name='t" + i + "'/>")
                                        .collect(Collectors.joining())
                                + "</testsuite>")
                .commit();
        box.recipe("suites.s { runner = command, command = \"cp report.xml $TMPDIR\", reports = \"$TMPDIR/*.xml\"\n"
                + keys + "\n}");
    }
}
