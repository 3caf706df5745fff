package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Lists of tests as Paddle's scripts keep and compute them. */
class SelectionListsTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void regularExpressionsDisableTestsAndOneThatMatchesAllIsRefused() throws Exception {
        box.fork.write("off.txt", "# flaky\r\n^test_old$|\\\r\n^gone$|_fp16|\\\r\n");
        box.checks(
                "disabled-regex = \"^a{1,2}$|^b$\", disabled-regex-file = off.txt",
                "a",
                "false",
                "test_old",
                "false",
                "test_older",
                "true",
                "conv_fp16_op",
                "false");
        assertThat(box.report(0, "run").outcomes())
                .containsExactlyInAnyOrder(
                        "a skipped", "test_old skipped", "conv_fp16_op skipped", "test_older passed");

        box.fork.write("off.txt", "^a$||^b$\n").commit();
        assertThat(box.gpufleet("run").exits(3).out()).contains("matches every test");
        box.checks("disabled-regex = \"(a\"");
        assertThat(box.gpufleet("run").exits(2).err()).contains("'(a' is no regular expression");
    }

    @Test
    void aFileNamesTheNewTests() throws Exception {
        box.fork.write("added.txt", "shaky\nsteady\n");
        box.checks("new-tests.file = added.txt", "old", "true", "shaky", "[ $GPUFLEET_ATTEMPT = 1 ]", "steady", "true");

        assertThat(box.report(1, "run").tests("name", "outcome", "attempts"))
                .containsExactly("old passed 1", "shaky failed 2", "steady passed 3");
    }

    @Test
    void aFileChoosesTheTestsAndAnEmptyOneChoosesNone() throws Exception {
        box.checks("", "a", "true", "b c", "true", "d", "false");
        Path list = Sandbox.write(box.confDir.resolve("list"), "\uFEFFa\r\n\r\nb c\r\n");
        JsonResult some = box.report(0, "run", "--tests-from", list.toString());
        assertThat(some.outcomes()).containsExactly("a passed", "b c passed");
        assertThat(some.get("nothing_ran")).isEqualTo(false);

        Files.writeString(list, "typo\n");
        box.report(3, "run", "--tests-from", list.toString(), "--allow-empty");
        Files.writeString(list, "\n");
        box.report(3, "run", "--tests-from", list.toString());
        assertThat(box.report(0, "run", "--tests-from", list.toString(), "--allow-empty")
                        .get("nothing_ran"))
                .isEqualTo(true);
        box.gpufleet("run", "--tests-from", list + ".missing", "--allow-empty").exits(2);
    }

    @Test
    void aChangeThatAffectsNoTestMaySucceedIfItBuilds() throws Exception {
        box.checks(
                "}\nbuild = [{ name = b, command = \"test ! -e broken.md\" }]\nchanges { \"*.md\" = []", "a", "false");
        String base = box.fork.head();
        box.fork.write("notes.md", "").commit();

        box.report(3, "run", "--changed-since", base);
        assertThat(box.gpufleet("run", "--changed-since", base, "--allow-empty")
                        .exits(0)
                        .out())
                .contains("GREEN: no tests ran");
        box.report(3, "run", "--changed-since", base, "--allow-empty", "--label", "typo");
        box.fork.write("broken.md", "").commit();
        box.report(1, "run", "--changed-since", base, "--allow-empty");
    }
}
