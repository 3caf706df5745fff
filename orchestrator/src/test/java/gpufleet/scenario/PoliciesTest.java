package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.FakeGpus;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What a recipe or an option can say of tests, whatever their runner. */
class PoliciesTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private static final String NOTE = "echo $GPUFLEET_TEST >> $MARKS/ran; ";

    @Test
    void retriesComeAfterTheRestAndCanBeFatal() throws Exception {
        String flaky = "[ $GPUFLEET_ATTEMPT = 2 ]";
        box.checks("retries = 1, jobs = 2", "a", NOTE + flaky, "b", NOTE + flaky, "c", NOTE);
        box.conf("JOBS=2");

        assertThat(box.gpufleet("run").exits(0).out())
                .contains("NEEDED A RETRY local: a (cpu), b (cpu)")
                .containsPattern("time: local: sync \\S+, list \\S+, test \\S+");
        assertThat(box.lines("ran").subList(3, 5)).containsExactlyInAnyOrder("a", "b");
        assertThat(box.report(1, "run", "--fail-on-flaky").counts()).isEqualTo("{flaky=2, passed=1}");
    }

    @Test
    void aMassFailureIsNotRetried() throws Exception {
        box.checks("retries = 3, retry-limit = [3, 2]", "a", NOTE + "false", "b", NOTE + "false");

        JsonResult report = box.report(1, "run");

        assertThat(report.tests("attempts")).containsOnly("2");
        assertThat(report.servers("notes").get(0)).contains("2 tests failed, so none is retried");
    }

    @Test
    void disabledTestsDoNotRunAndKnownFailuresAreWatched() throws Exception {
        FakeGpus.install(box, 1);
        box.fork.write("disabled.txt", "\uFEFF# hangs\r\nlisted  # for now\r\n");
        box.checks(
                """
                disabled = ["off*"], disabled-file = disabled.txt
                known-failures = [{ tests = [half, repaired], backends = cuda, reason = "no fp16" }
                                  { tests = hopper, gpu = h100 }, { tests = ampere, gpu = A100 }]
                }
                backends.cuda { needs = nvidia""",
                "ampere",
                "false",
                "half",
                "false",
                "half(2)",
                "false",
                "hopper",
                "false",
                "listed",
                NOTE,
                "repaired",
                "true",
                "off1",
                NOTE);
        box.conf("BACKENDS=cpu cuda");

        JsonResult report = box.report(1, "run");

        assertThat(report.tests("backend", "name", "outcome"))
                .contains(
                        "cpu half failed",
                        "cpu hopper failed",
                        "cuda half xfail",
                        "cuda half(2) failed",
                        "cuda hopper xfail",
                        "cuda ampere failed")
                .contains("cuda listed skipped", "cuda off1 skipped", "cuda repaired passed");
        assertThat(report.servers("notes")).containsExactly("[cuda: repaired is a known failure, but now passes]");
        assertThat(box.lines("ran")).isEmpty();
    }

    @Test
    void labelsOfTheRecipeSelectTests() throws Exception {
        box.checks("labels { slow { tests = \"big*\",  nightly = true } }", "big", "true", "small", "true");

        assertThat(box.report(0, "run").outcomes()).containsExactly("small passed");
        assertThat(box.report(0, "run", "--label", "slow").outcomes()).containsExactly("big passed");
        assertThat(box.report(0, "run", "big").outcomes()).containsExactly("big passed");
    }

    @Test
    void aNightlyLabelOnAnExactNameHoldsBackNoOtherTest() throws Exception {
        box.checks("labels.slow { tests = gemm, nightly = true }", "gemm", "true", "gemm(2)", "false");

        assertThat(box.report(1, "run").outcomes()).containsExactly("gemm(2) failed");
    }

    @Test
    void newTestsMustPassRepeatedly() throws Exception {
        String rule = "retries = 1, new-tests { base = main, passes = 3 }";
        box.checks(rule, "old", NOTE);
        assertThat(box.gpufleet("run").exits(0).out()).contains("no whole run of 'main' is recorded");
        box.fork.git("checkout", "-q", "-b", "feature");
        box.checks(rule, "steady", "true", "shaky", "[ $GPUFLEET_ATTEMPT != 3 ]");

        assertThat(box.report(1, "run", "--ref", "feature").tests("name", "outcome", "attempts"))
                .containsExactly("old passed 1", "shaky failed 3", "steady passed 3");
    }

    @Test
    void changedPathsChooseTestsAndAnUnmappedOneChoosesAll() throws Exception {
        box.checks(
                "}\nchanges { \"src/blas/**\" = [\"gemm*\"], \"*.md\" = [], src/fft = fft",
                "fft",
                "true",
                "gemm",
                "true",
                "other",
                "true");
        box.fork.git("tag", "base");
        box.fork.write("NEWS.md", "x").commit();
        assertThat(box.gpufleet("run", "--changed-since", "base").exits(3).out())
                .contains("the changes affect no test");

        box.fork.write("src/blas/a/b.c", "x").commit();
        assertThat(box.report(0, "run", "--changed-since", "base").tests("name"))
                .containsExactly("gemm");

        box.fork.git("mv", "checks/gemm", "checks/matmul");
        box.recipe(Files.readString(box.confDir.resolve("recipe.conf")) + "changes.checks = other");
        box.fork.commit();
        assertThat(box.gpufleet("run", "--changed-since", "base").exits(3).out())
                .contains("names 'gemm*', which no test matches");

        box.fork.write("src/core.c", "x").commit();
        assertThat(box.gpufleet("run", "--changed-since", "base").exits(0).out())
                .contains("does not cover src/core.c", "GREEN: 3 passed");
    }

    @Test
    void failedRunsWhatDidNotPassWhereItDidNot() throws Exception {
        box.checks("", "bad", "[ -e $MARKS/repaired ] || [ $GPUFLEET_SERVER != a ]", "good", "true");

        box.unreachable().add("b");
        box.conf("SERVERS=a b local");
        box.report(1, "run");
        Files.createFile(box.mark("repaired"));
        box.unreachable().clear();

        assertThat(box.report(0, "run", "--failed").tests("server", "name"))
                .containsExactly("a bad", "b bad", "b good");
        assertThat(box.gpufleet("run", "--failed").exits(2).err()).contains("nothing to run again");
    }

    @Test
    void failFastStopsEveryServer() throws Exception {
        String told = "for i in $(seq 600); do ls ~/.gpufleet/jobs/*/enough && break; sleep 0.1; done";
        box.checks("jobs = 1", "a", "[ $GPUFLEET_SERVER = local ] && { " + told + "; }", "b", NOTE);
        box.conf("SERVERS=x local");

        JsonResult report = box.report(1, "run", "--fail-fast");

        assertThat(report.tests("server", "name", "outcome")).contains("x a failed", "x b not_run", "local b not_run");
        assertThat(box.lines("ran")).isEmpty();
    }

    @Test
    void repeatNeedsEveryRunToPassAndTheSeedIsFixed() throws Exception {
        box.checks(
                "retries = 2", "shaky", "[ $GPUFLEET_ATTEMPT != 2 ]", "steady", "echo $GPUFLEET_SEED >> $MARKS/seeds");

        assertThat(box.report(1, "run", "--repeat", "3").tests("name", "outcome", "attempts"))
                .containsExactly("shaky failed 3", "steady passed 3");
        assertThat(box.gpufleet("run", "--seed", "42").exits(0).out()).contains("seed 42");
        assertThat(box.lines("seeds")).containsExactly("1", "1", "1", "42");
    }

    @Test
    void artifactsThatTheSuiteWroteComeBack() throws Exception {
        box.fork.write("out/old.png", "committed");
        box.checks(
                "artifacts = [\"out/*.png\", \"../beside\"]",
                "draw",
                "printf 'a\\0b' > 'out/my plot.png'; : > ../beside");
        box.conf("SERVERS=x");

        assertThat(box.gpufleet("run").exits(0).out()).contains("x: 2 artifacts in ");

        Path kept = box.latestRun().resolve("servers/x/artifacts/cpu/checks");
        assertThat(Sandbox.children(kept.resolve("out"))).containsExactly(kept.resolve("out/my plot.png"));
        assertThat(kept.resolve("out/my plot.png")).hasContent("a\0b");
        assertThat(kept.resolve("_/beside")).isEmptyFile();
    }

    @Test
    void aRetryDoesNotOverwriteTheFailuresArtifacts() throws Exception {
        box.checks(
                "retries = 1, artifacts = \"*.txt\"",
                "draw",
                "echo try $GPUFLEET_ATTEMPT > dump.txt; [ $GPUFLEET_ATTEMPT = 2 ] && echo ok > late.txt");
        box.report(0, "run");
        Path kept = box.latestRun().resolve("servers/local/artifacts/cpu/checks");
        assertThat(kept.resolve("dump.txt")).hasContent("try 1");
        assertThat(kept.resolve("attempt-2/dump.txt")).hasContent("try 2");
        assertThat(kept.resolve("late.txt")).hasContent("ok");
    }

    @Test
    void ofRepeatsOnlyThoseThatFailAddACopyOfAnArtifact() throws Exception {
        box.checks("artifacts = dump.txt", "draw", "echo try $GPUFLEET_ATTEMPT > dump.txt; [ $GPUFLEET_ATTEMPT != 3 ]");
        box.report(1, "run", "--repeat", "4");
        assertThat(box.latestRun()
                        .resolve("servers/local/artifacts/cpu/checks")
                        .toFile()
                        .list())
                .containsExactlyInAnyOrder("dump.txt", "attempt-3");
    }
}
