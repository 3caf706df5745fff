package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.Sandbox;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** {@code run --local}, which needs no configuration. */
class LocalRunTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void workInTheFork() {
        box.confDir = box.fork.dir();
    }

    @Test
    void itBuildsAndTestsTheEditsInPlaceAndLeavesThemAlone() throws Exception {
        box.fork.write("gpufleet.conf", """
                backends { cpu.needs = none, hip.needs = amd }
                build = [{ name = slow, command = "echo >> $MARKS/slow", inputs = [README] }, { name = make, command = "cp source built" }]
                suites.s { runner = command, command = "grep -q right built" }
                """).write("source", "wrong").commit();
        box.fork.git("checkout", "-qb", "topic");
        assertThat(box.gpufleet("run", "--local").exits(1).out()).contains("--local --recipe gpufleet.conf");

        box.fork.write("source", "right");
        box.gpufleet("run", "--local").exits(0);
        box.gpufleet("run", "--local", "--backend", "cpu,hip").exits(3);

        assertThat(box.lines("slow")).hasSize(1);
        assertThat(box.fork.git("status", "--short", "--branch").lines())
                .containsExactly("## topic", " M source", "?? built");
    }

    @Test
    void theTreesFilesChooseTheRecipe() throws Exception {
        PytestTest.install(box);
        assertThat(box.gpufleet("run", "--local").exits(2).err()).contains("--recipe");
        box.fork.write("pytest.ini", "[pytest]\n").write("test_a.py", "def test(): pass\n");

        assertThat(box.report(0, "run", "--local").tests("backend", "name")).containsExactly("cpu test_a.py::test");
    }
}
