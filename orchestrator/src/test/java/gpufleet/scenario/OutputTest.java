package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import javax.xml.parsers.DocumentBuilderFactory;
import javax.xml.xpath.XPathFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.w3c.dom.Document;

/** What a run prints and writes. */
class OutputTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void jsonHasTheInterfacesFieldsAndJunitXmlIsValid() throws Exception {
        box.checks("skip-exit = 77", "good", "true", "skip", "exit 77", "<bad>", "printf ']]>\\1\\0\\377 end'; exit 1");

        box.unreachable().add("down");
        box.conf("SERVERS=local down");

        JsonResult report = box.report(1, "run", "--junit", "reports/out.xml");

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
                .parse(box.confDir.resolve("reports/out.xml").toFile());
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
    void aDryRunShowsThePlanAndDoesNothing() throws Exception {
        box.checks("", "good", "true");

        assertThat(box.gpufleet("run", "--dry-run").exits(0).out())
                .contains(box.fork.head(), "local: work on this machine", "test cpu (needs none): checks");
        Files.move(box.confDir.resolve("remoteTesting.conf"), box.confDir.resolve("other.conf"));
        box.gpufleet("-c", "other.conf", "run", "--dry-run").exits(0);
        assertThat(box.confDir.resolve(".gpufleet")).doesNotExist();
        assertThat(box.home.resolve(".gpufleet")).doesNotExist();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "rnu", "run --jobs 0", "run --no-build --ref x", "run --json .", "attach nope", "run -c nope"
            })
    void badUsageExits2AndStartsNothing(String words) throws Exception {
        box.checks("", "good", "true");

        ChildProcess run =
                box.gpufleet(words.isEmpty() ? new String[0] : words.split(" ")).exits(2);

        assertThat(run.err()).startsWith("gpufleet: ").doesNotContain("Exception");
        assertThat(box.home.resolve(".gpufleet")).doesNotExist();
    }

    @Test
    void aFailureOutweighsAnUnreachableServer() throws Exception {
        box.checks("", "ok", "exit 1");
        box.conf("SERVERS=down a");
        box.unreachable().add("down");
        assertThat(box.gpufleet("run").exits(1).out()).contains("UNREACHABLE down", "Connection refused", "RED");
    }
}
