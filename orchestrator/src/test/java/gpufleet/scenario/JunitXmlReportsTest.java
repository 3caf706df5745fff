package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The command runner with JUnit XML reports. */
class JunitXmlReportsTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private static final String PASS = "<testsuite><testcase classname='C' name='a'/></testsuite>";

    @Test
    void onlyAReportThatThisRunWroteCounts() throws Exception {
        writing("mkdir -p out/x; echo \"" + PASS + "\" > out/x/r.xml; touch -d 2099-01-01 out/x/r.xml");
        assertThat(box.report(0, "run").outcomes()).containsExactly("C#a passed");
        assertThat(box.report(0, "run", "C#a").outcomes()).containsExactly("C#a passed");

        writing("true");
        assertThat(box.report(3, "run").tests("outcome", "message"))
                .containsExactly("not_run it wrote no new report with a test in it");
        assertThat(box.home.resolve("work/out/x/r.xml")).exists();
    }

    @Test
    void aBadExitWithPassingTestsIsRed() throws Exception {
        writing("mkdir -p out; echo \"" + PASS + "\" > out/r.xml; exit 3");

        assertThat(box.report(1, "run").outcomes()).containsExactlyInAnyOrder("C#a passed", "s failed");
    }

    @Test
    void aTestOfOneNameInTwoUnitsIsRefusedAndNoRetryHidesIt() throws Exception {
        box.fork.write("test.sh", """
                [ $GPUFLEET_TEST$GPUFLEET_ATTEMPT = one2 ] || failure='<failure/>'
                echo "<testsuite><testcase name='twin'>$failure</testcase></testsuite>" > $TMPDIR/r.xml
                """).commit();
        box.recipe("""
                suites.s { runner = command, list = "echo one; echo two", command = "bash test.sh"
                  reports = "$TMPDIR/*.xml", retries = 1, jobs = 1 }
                """);

        assertThat(box.report(1, "run").outcomes()).containsExactly("twin flaky", "twin (in two) failed");
    }

    @Test
    void aTestThatVanishesOnARepeatIsNotGreen() throws Exception {
        writing(
                "mkdir -p out; echo \"<testsuite><testcase name='a'/><testcase name='b$GPUFLEET_ATTEMPT'/></testsuite>\" > out/r.xml");

        assertThat(box.report(3, "run", "--repeat", "2").outcomes())
                .containsExactly("a passed", "b1 not_run", "b2 passed");
    }

    private void writing(String script) throws Exception {
        box.fork.write("test.sh", script + "\n").commit();
        box.recipe(
                "keep = [\"out/**\"]\nsuites.s { runner = command, command = \"bash test.sh\", reports = \"out/**/*.xml\" }");
    }
}
