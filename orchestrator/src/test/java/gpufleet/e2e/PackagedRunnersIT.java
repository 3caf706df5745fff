package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Programs;
import gpufleet.support.Sandbox;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The runners that need something from the agent's own jar: pytest's plugin, and JUnit's listener. */
class PackagedRunnersIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    @Test
    void pytestAndJunitReportThroughThePackagedAgent() throws Exception {
        Programs.require(
                "pytest", box.bash("/usr/bin/python3 -m pytest --version").exit() == 0);
        box.recorded("junitcore/mixed");
        box.fork
                .write("test_it.py", "def test_good():\n    pass\n\ndef test_bad():\n    assert False\n")
                .commit();
        box.env.put(
                "JARS",
                Stream.of(System.getProperty("java.class.path").split(":"))
                        .filter(jar -> jar.matches(".*/(junit-4|hamcrest)[^/]*\\.jar"))
                        .collect(Collectors.joining(":")));
        box.recipe("""
                build = [{ name = compile, command = "javac -J-XX:TieredStopAtLevel=1 -d classes -cp $JARS lab/*.java" }]
                suites.java { runner = junit, classpath = "$JARS", classes = classes }
                suites.python { runner = pytest, command = "/usr/bin/python3 -m pytest" }
                """);
        assertThat(box.report(1, "run").tests("suite", "outcome"))
                .containsExactlyInAnyOrder(
                        "java passed",
                        "java failed",
                        "java failed",
                        "java skipped",
                        "java skipped",
                        "python passed",
                        "python failed");
    }
}
