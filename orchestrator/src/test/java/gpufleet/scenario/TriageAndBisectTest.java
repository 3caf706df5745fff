package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.StandardOpenOption;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Triage and bisection by hand. */
class TriageAndBisectTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void project() throws Exception {
        box.fork.write("code", "sound\n");
        box.checks(
                "",
                "t",
                "echo $GPUFLEET_SERVER $CUDA_VISIBLE_DEVICES >> $MARKS/where; grep -q sound code",
                "other",
                "true");
        Files.writeString(
                box.confDir.resolve("recipe.conf"),
                "backends.cuda.needs = nvidia\nbuild = [{ name = b, command = \"test ! -e typo\" }]",
                StandardOpenOption.APPEND);
    }

    @Test
    void triageUsesTheVeryGpuAndIsNoRunOfItsOwn() throws Exception {
        FakeGpus gpus = FakeGpus.install(box, 2);
        box.conf("BACKENDS=cuda");
        box.report(0, "run");
        box.fork.write("code", "wrong\n").commit();
        ChildProcess other = gpus.occupy(box, "GPU-a", 70_000);
        JsonResult red = box.report(1, "run");
        other.process().destroyForcibly().waitFor();
        Files.delete(box.mark("where"));

        assertThat(box.gpufleet("triage", "--repeat", "3").exits(0).out())
                .containsPattern("CODE +local cuda/checks t")
                .contains("on GPU-b", "passes 3 of 3 tries");
        assertThat(box.lines("where")).hasSize(6).containsOnly("local GPU-b");
        assertThat(box.report(1, "report")).isEqualTo(red);
        assertThat(box.gpufleet("report").exits(1).out()).contains("t [code]");
        box.report(1, "run");
        assertThat(box.gpufleet("triage").exits(0).out()).contains("--all");
    }

    @Test
    void aPoolTriesSeveralCommitsAtOnceAndSkipsThoseThatDoNotBuild() throws Exception {
        String good = box.fork.head();
        box.fork.write("typo", "");
        for (int i = 0; i < 5; i++) {
            box.fork.commit();
        }
        Files.delete(box.fork.dir().resolve("typo"));
        box.fork.commit();
        box.fork.git("checkout", "-qb", "side");
        box.fork.commit();
        String culprit = box.fork.write("code", "wrong\n").commit();
        box.fork.git("checkout", "-q", "main");
        box.fork.write("README", "beside\n").commit();
        box.fork.git("merge", "-q", "--no-edit", "side");
        box.fork.commit();
        box.conf("SERVERS=a b", "POOL=p", "FORK=" + box.fork.serve());

        String out = box.gpufleet("bisect", "t", "--good", good).exits(0).out();
        assertThat(out)
                .contains("The first bad commit is " + culprit, ": does not build")
                .containsPattern("[ab]: trying .*\n[ab]: trying .*\n\\w+: \\w+.*\n\\w+: \\w+");
    }

    @Test
    void whereThereIsNoOneAnswerItSaysSo() throws Exception {
        box.report(0, "run");
        assertThat(box.gpufleet("bisect", "t").exits(3).out()).contains("does not fail");
        String unbuilt = box.fork.write("typo", "").commit();
        Files.delete(box.fork.dir().resolve("typo"));
        String bad = box.fork.write("code", "wrong\n").commit();
        box.fork.commit();
        box.report(1, "run");

        assertThat(box.gpufleet("bisect", "t").exits(3).out()).contains("one of 2", unbuilt, bad);
        assertThat(box.gpufleet("bisect", "t", "--good", bad).exits(3).out())
                .contains("does not pass at the good commit");
    }

    @Test
    void aFailureThatNeedsAnEarlierTestIsNotCalledFlaky() throws Exception {
        PytestTest.install(box);
        box.fork.write("test_a.py", """
        state = []
        def test_first(): pass
        def test_sets(): state.append(1)
        def test_other(): pass
        def test_reads(): assert not state
        """).commit();
        box.recipe("suites.s { runner = pytest, command = \"python3 -m pytest\" }");
        box.report(1, "run");

        assertThat(box.gpufleet("triage").exits(0).out())
                .contains("fails only after test_a.py::test_sets")
                .doesNotContainIgnoringCase("flaky");
    }
}
