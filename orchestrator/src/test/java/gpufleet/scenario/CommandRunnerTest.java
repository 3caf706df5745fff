package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.JsonResult;
import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The command runner, its limits, and the filters. */
class CommandRunnerTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void eachWayToEndGetsItsOutcome() throws Exception {
        box.checks(
                "labels.hangs { tests = d-hang, timeout = 1s }, skip-exit = 77, expect = \"^fine\"",
                "a-pass",
                "echo fine",
                "b-fail",
                "echo fine; exit 1",
                "c-crash",
                "kill -SEGV $$",
                "d-hang",
                "sleep 100",
                "e-skip",
                "exit 77",
                "f-silent",
                "echo not fine");

        assertThat(box.report(1, "run").tests("name", "outcome", "message"))
                .satisfiesExactly(
                        test -> assertThat(test).isEqualTo("a-pass passed "),
                        test -> assertThat(test).isEqualTo("b-fail failed exit status 1"),
                        test -> assertThat(test).isEqualTo("c-crash crashed killed by SIGSEGV"),
                        test -> assertThat(test).startsWith("d-hang timeout stopped at its time limit"),
                        test -> assertThat(test).isEqualTo("e-skip skipped exit status 77"),
                        test -> assertThat(test).isEqualTo("f-silent failed no line of the output matches: ^fine"));
    }

    @Test
    void theTimeLimitEndsTheWholeTree() throws Exception {
        Programs.require("setsid");
        box.checks("timeout = 3s", "hang", """
                trap '' TERM
                (setsid bash -c 'echo $$ > $MARKS/own-session; exec sleep 200' >/dev/null 2>&1 &)
                (env -i sleep 200 >/dev/null 2>&1 & echo $! > $MARKS/no-environment)
                sleep 200 & echo $! > $MARKS/child
                wait""");

        assertThat(box.report(1, "run").outcomes()).containsExactly("hang timeout");

        assertThat(List.of(box.pidIn("own-session"), box.pidIn("no-environment"), box.pidIn("child")))
                .noneMatch(Sandbox::running);
    }

    @Test
    void aPassingTestsLeftoversNeitherHoldUpNorOutliveTheRun() throws Exception {
        box.checks(
                "",
                "holds-the-pipe",
                "sleep 500 & echo $! > $MARKS/a",
                "quiet",
                "sleep 500 &>/dev/null & echo $! > $MARKS/b");

        box.report(0, "run");

        assertThat(List.of(box.pidIn("a"), box.pidIn("b"))).noneMatch(Sandbox::running);
    }

    @Test
    void commandsSeeTheirVariablesTheSetUpAndAPrivateFolder() throws Exception {
        box.fork
                .write("sub/file", "")
                .write("env.sh", "ORDER=\"$ORDER recipe\"; echo noise\n")
                .commit();
        box.conf("SETUP=ORDER=server", "BACKENDS=cpu other");
        box.recipe("""
                setup = "source env.sh"
                backends.other { needs = none, env { PRECISION = "fp16 $HOME" } }
                suites.s { runner = command, dir = sub, list = "ls", backends = other, command = \"""
                  echo "$GPUFLEET_TEST|$GPUFLEET_BACKEND|$GPUFLEET_SERVER|$GPUFLEET_ATTEMPT|$PRECISION|$ORDER" > $MARKS/env
                  echo "$TMPDIR" > $MARKS/tmp; [ -z "$(ls -A "$TMPDIR")" ] && touch "$TMPDIR/x"
                \""" }
                suites.t { runner = command, command = true, backends = [cpu] }
                """);

        assertThat(box.report(0, "run").tests("backend", "suite", "name")).containsExactly("cpu t t", "other s file");
        assertThat(box.lines("env")).containsExactly("file|other|local|1|fp16 $HOME|server recipe");
        assertThat(Path.of(box.lines("tmp").get(0))).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(strings = {"true", "echo a; exit 1", "echo a; echo a", "echo skip"})
    void aSuiteThatShowsNothingIsIncompleteThoughAnotherPasses(String list) throws Exception {
        box.recipe("suites.good { runner = command, command = true }\n"
                + "suites.s { runner = command, skip-exit = 77, command = \"[ $GPUFLEET_TEST != skip ] || exit 77\"\n"
                + "list = \"" + list + "\" }");

        JsonResult report = box.report(3, "run");

        assertThat(report.outcomes()).contains("good passed");
        assertThat(report.servers("problems").get(0)).startsWith("[cpu/s: ");
    }

    @Test
    void aRetryThatPassesIsFlaky() throws Exception {
        box.checks("retries = 2", "second-time", "[ $GPUFLEET_ATTEMPT = 2 ]", "never", "false");

        assertThat(box.report(1, "run").tests("name", "outcome", "attempts"))
                .containsExactly("never failed 3", "second-time flaky 2");
        assertThat(box.report(0, "run", "second-time").outcomes()).containsExactly("second-time flaky");
        assertThat(box.report(1, "run", "second-time", "--retries", "0").outcomes())
                .containsExactly("second-time failed");
    }

    @Test
    void filtersChooseAndOneThatMatchesNothingIsNotGreen() throws Exception {
        box.conf("BACKENDS=cpu other");
        box.recipe("""
                backends.other.needs = none
                suites.math { runner = command, list = "printf 'add\\\\nadd-large\\\\nmul\\\\n'", command = "touch $MARKS/ran" }
                suites.io { runner = command, list = "echo read", command = "touch $MARKS/ran" }
                """);
        assertThat(box.gpufleet("list", "--backend", "other", "add*").exits(0).out())
                .isEqualTo("local\tother\tmath\tadd\nlocal\tother\tmath\tadd-large\n");
        assertThat(box.mark("ran")).doesNotExist();

        assertThat(box.report(0, "run", "--backend", "cpu", "add").tests("backend", "name"))
                .containsExactly("cpu add");
        assertThat(box.report(0, "run", "--suite", "io").tests("backend", "name"))
                .containsExactly("cpu read", "other read");
        assertThat(box.report(3, "run", "add", "dvi").get("problems").toString())
                .contains("no test matches 'dvi'");
        assertThat(box.gpufleet("run", "--suite", "mat", "--server", "x")
                        .exits(2)
                        .err())
                .contains("did you mean 'math'?", "--server 'x'");
    }

    @Test
    void jobsLimitsHowManyRunAtOnce() throws Exception {
        String alone = "mkdir $MARKS/busy && sleep 0.3 && rmdir $MARKS/busy";
        box.checks("", "a", alone, "b", alone, "c", alone);
        box.conf("JOBS=1");
        box.report(0, "run");

        String meet = "touch $MARKS/$GPUFLEET_TEST; " + Sandbox.waitFor("a") + " && " + Sandbox.waitFor("c");
        box.checks("", "a", meet, "b", meet, "c", meet);
        box.report(0, "run", "--jobs", "3");
    }

    @Test
    void aFloodIsCutWithBothEndsKept() throws Exception {
        box.checks(
                "expect = needle",
                "flood",
                "echo start; yes | head -c 30000000; echo needle; yes | head -c 30000000; echo end");

        box.report(0, "run");

        assertThat(box.gpufleet("logs", "--test", "flood").exits(0).out())
                .contains("\nstart\n", "bytes cut here]", "\nend\n")
                .hasSizeLessThan(5 << 20);
    }
}
