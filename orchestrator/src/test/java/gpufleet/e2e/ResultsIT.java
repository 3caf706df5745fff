package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.w3c.dom.Document;

/** What a run prints and writes. */
class ResultsIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @Test
    void aPipeGetsPlainLinesAndARerunCommandThatWorks() throws Exception {
        box.checks(
                "",
                "good",
                "echo good >> $MARKS/ran",
                "it's $(bad) <&>",
                "printf '\\033[31mred\\033[0m\\a\\0\\377\\n'; exit 1");
        String commit = box.fork.head();

        String out = box.gpufleet("run").exits(1).out();

        assertThat(out)
                .doesNotContain("\033", "\r", "\0")
                .containsSubsequence(
                        "local: at " + commit.substring(0, 12),
                        "server   cpu",
                        "local    FAIL 1 passed, 1 failed",
                        "FAILED local cpu/checks it's $(bad) <&>",
                        "    exit status 1\n    | red",
                        "    log: .gpufleet/runs/",
                        "    rerun: ",
                        "RED: 1 passed, 1 failed on 1 server");
        box.checks("", "it's $(bad) <&>", "true");
        String rerun = out.replaceFirst("(?s).*rerun: ([^\n]*).*", "$1");
        assertThat(box.bash(rerun).exits(1).out()).contains("RED: 1 failed on 1 server at " + commit.substring(0, 12));
        assertThat(box.lines("ran")).hasSize(1);
    }

    @Test
    void jsonHasTheInterfacesFieldsAndJunitXmlIsValid() throws Exception {
        box.checks("skip-exit = 77", "good", "true", "skip", "exit 77", "<bad>", "printf ']]>\\1\\0\\377 end'; exit 1");
        Fleet fleet = new Fleet(box);
        fleet.alias("down", Fleet.closedPort());
        fleet.conf("local down");

        Report report = box.report(1, "run", "--junit", "reports/out.xml");

        assertThat(report.json())
                .containsEntry("format", 1)
                .containsEntry("run", box.latestRun().getFileName().toString())
                .containsEntry("commit", box.fork.head())
                .containsEntry("verdict", "red");
        assertThat(report.tests("server", "backend", "suite", "name", "outcome", "attempts", "message", "seconds"))
                .hasSize(3)
                .anyMatch(test -> test.matches("local cpu checks <bad> failed 1 exit status 1 \\d+\\.\\d+"));
        Document xml = DocumentBuilderFactory.newInstance()
                .newDocumentBuilder()
                .parse(box.lab.resolve("reports/out.xml").toFile());
        assertThat(XPathFactory.newInstance()
                        .newXPath()
                        .evaluate(
                                "concat(/*/@tests, /*/@failures, /*/@errors, /*/@skipped, ' ', //error/@type, ' ',"
                                        + " //testcase[failure]/@name, ' ', //failure)",
                                xml))
                .isEqualTo("4111 unreachable <bad> ]]>\uFFFD\uFFFD\uFFFD end");
    }

    @Test
    void logsOfFailuresAreKeptHereAndOthersComeOnRequest() throws Exception {
        box.checks("", "good", "echo all well", "bad", "seq 100; echo to stderr >&2; exit 1", "other", "echo x");
        box.report(1, "run");
        assertThat(box.gpufleet("logs", "--test", "good").exits(0).out())
                .contains("all well")
                .doesNotContain("stderr");
        box.bash("rm -r ~/.gpufleet").exits(0);

        assertThat(box.gpufleet("logs").exits(0).out())
                .contains("bad: failed\n1\n2\n", "to stderr")
                .doesNotContain("well");
        assertThat(box.gpufleet("logs", "--test", "other").exits(3).out()).contains("no longer on the server");
    }

    @Test
    void underCronNamesArriveWholeWithNoLocale() throws Exception {
        box.recipe("""
                suites.s { runner = command, list = "echo größe; echo 行列"
                  command = \"""echo "$GPUFLEET_TEST ${LC_ALL-unset}" >> $MARKS/seen\""" }
                """);
        box.env.remove("LANG");

        assertThat(box.report(0, "run").outcomes()).containsExactly("größe passed", "行列 passed");
        assertThat(box.lines("seen")).containsOnly("größe unset", "行列 unset");
    }

    @Test
    void aDryRunShowsThePlanAndDoesNothing() throws Exception {
        box.checks("", "good", "true");

        assertThat(box.gpufleet("run", "--dry-run").exits(0).out())
                .contains(box.fork.head(), "local: work on this machine", "test cpu (needs none): checks");
        Files.move(box.lab.resolve("remoteTesting.conf"), box.lab.resolve("other.conf"));
        box.gpufleet("-c", "other.conf", "run", "--dry-run").exits(0);
        assertThat(box.lab.resolve(".gpufleet")).doesNotExist();
        assertThat(box.home.resolve(".gpufleet")).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "rnu", "run --jobs 0", "run --no-build --ref x", "run --json .", "attach nope", "run -c nope"
            })
    void badUsageExits2AndStartsNothing(String words) throws Exception {
        box.checks("", "good", "true");

        Started run =
                box.gpufleet(words.isEmpty() ? new String[0] : words.split(" ")).exits(2);

        assertThat(run.err()).startsWith("gpufleet: ").doesNotContain("Exception");
        assertThat(box.home.resolve(".gpufleet")).doesNotExist();
    }

    @Test
    void aTerminalGetsALiveLineAndCtrlCStopsTheServers() throws Exception {
        box.checks("jobs = 1", "a", "sleep 1", "b", "false", "c", "echo $$ > $MARKS/held; sleep 200", "d", "true");
        String tmux = Programs.require("tmux") + " -f /dev/null -S " + box.root.resolve("tmux.sock") + " ";
        box.bash(tmux + "new-session -d -x 110 -y 40 'bash --norc'").exits(0);
        try {
            box.bash(tmux + "send-keys 'java -jar " + Sandbox.JAR + " run; echo exit $?' Enter")
                    .exits(0);
            long held = box.pidIn("held");
            String live = "(?s).*\nlocal +testing cpu/checks +\\[#{6}\\.{6}] 2/4 +1 passed, 1 failed +~\\S+ left\\s*";
            Sandbox.until(
                    () -> box.bash(tmux + "capture-pane -p").exits(0).out().matches(live));

            box.bash(tmux + "send-keys C-c").exits(0);

            Sandbox.until(
                    () -> box.bash(tmux + "capture-pane -p").exits(0).out().contains("exit 130"));
            assertThat(box.bash(tmux + "capture-pane -p").exits(0).out())
                    .contains("CANCELLED: 1 passed, 1 failed, 2 not run")
                    .doesNotContain("2/4");
            assertThat(Sandbox.running(held)).isFalse();
        } finally {
            box.bash(tmux + "kill-server").exit();
        }
    }
}
