package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Which build steps run, and what a failed one does. */
class BuildTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    private static final String RECIPE = """
            build = [
              { name = base, inputs = ["**", "!app/**"], outputs = [base.out]
                command = "echo base >> $MARKS/built; touch base.out" }
              { name = app, dir = app, command = "echo app >> $MARKS/built; bash make.sh" }
            ]
            suites.smoke { runner = command, command = "echo ran >> $MARKS/tested" }
            """;

    @BeforeEach
    void project() throws Exception {
        // A login shell elsewhere makes pyenv rewrite its folder on the PATH, which would count as a step's install.
        box.env.put("PATH", box.env.get("PATH").replaceAll(":[^:]*/shims(?=:|$)", ""));
        box.fork.write("app/make.sh", "true\n").commit();
        box.recipe(RECIPE);
    }

    @Test
    void aStepRunsOnlyIfItsInputsOrAnEarlierStepChanged() throws Exception {
        assertThat(built()).containsExactly("base", "app");
        assertThat(box.gpufleet("build-remote").exits(0).out()).contains("base is up to date", "app is up to date");
        assertThat(box.lines("built")).containsExactly("base", "app");
        box.fork.write("app/more", "x").commit();
        assertThat(built()).containsExactly("app");
        box.fork.write("README", "x").commit();
        assertThat(built()).containsExactly("base", "app");
        assertThat(box.lines("tested")).isEmpty();
    }

    @Test
    void aChangedCommandSetUpOrMissingOutputRunsItAgain() throws Exception {
        built();
        box.recipe(RECIPE.replace("bash make.sh", "bash -e make.sh"));
        assertThat(built()).containsExactly("app");
        box.conf("SETUP=export CC=clang");
        assertThat(built()).containsExactly("base", "app");
        Files.delete(box.home.resolve("work/base.out"));
        assertThat(built()).containsExactly("base", "app");
    }

    @Test
    void fullAndStepForceSteps() throws Exception {
        built();
        assertThat(built("--full")).containsExactly("base", "app");
        assertThat(built("--step", "app")).containsExactly("app");
        assertThat(built("--step", "base")).containsExactly("base");
        assertThat(box.report(3, "run", "--no-build").servers("status")).containsExactly("not_built");
        assertThat(built()).containsExactly("app");
        assertThat(box.gpufleet("build-remote", "--step", "ap").exits(2).err()).contains("did you mean 'app'?");
    }

    @Test
    void whatSomeoneMayHaveBuiltByHandIsNotTrusted() throws Exception {
        built();
        Sandbox.write(box.home.resolve("work/app/make.sh"), "true # edited\n");

        assertThat(built()).containsExactly("app");
    }

    @Test
    void aMistypedInputNeverFreezesItsStep() throws Exception {
        box.recipe(RECIPE.replace("\"**\", \"!app/**\"", "REDME"));
        built();
        box.fork.write("README", "x").commit();

        assertThat(built()).containsExactly("base", "app");
        assertThat(box.gpufleet("report").exits(0).out()).contains("'REDME'", "matches no file");
    }

    @Test
    void aFailedBuildIsRedShowsItsEndAndRunsNoTests() throws Exception {
        String good = box.fork.head();
        built();
        box.fork
                .write("app/make.sh", "seq 500; echo 'error: no such kernel' >&2; exit 2\n")
                .commit();

        ChildProcess run = box.gpufleet("run", "--json", "out.json").exits(1);

        assertThat(run.out())
                .contains("build step 'app' failed: exit status 2", "| 500\n", "| error: no such kernel")
                .doesNotContain("| 400\n");
        assertThat(JsonResult.read(box.confDir.resolve("out.json")).servers("status"))
                .containsExactly("build_failed");
        assertThat(box.lines("tested")).isEmpty();
        assertThat(box.gpufleet("logs").exits(0).out()).contains("\n1\n2\n3\n");

        // The binaries are of the commit before, or of none.
        assertThat(box.report(3, "run", "--no-build").servers("status")).containsExactly("not_built");
        assertThat(built("--ref", good)).containsExactly("app");
    }

    @Test
    void aBuildThatHangsIsStopped() throws Exception {
        box.recipe(RECIPE.replace("dir = app", "dir = app, timeout = 1s").replace("bash make.sh", "sleep 100"));

        assertThat(box.gpufleet("run").exits(1).out()).contains("build step 'app' failed: stopped at its time limit");
    }

    @Test
    void noBuildTestsTheCheckoutAsItStands() throws Exception {
        assertThat(box.gpufleet("run", "--no-build").exits(3).out()).contains("there is no checkout");
        built();
        String standing = box.fork.head();
        box.fork.write("README", "x").commit();
        Files.delete(box.mark("built"));

        assertThat(box.report(0, "run", "--no-build").get("commit")).isEqualTo(standing);
        assertThat(box.lines("built")).isEmpty();
        assertThat(box.lines("tested")).hasSize(1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"false", "exit 0", "echo 'open"})
    void aSetUpThatFailsOrLeavesTheShellIsNotGreen(String setup) throws Exception {
        box.conf("SETUP=" + setup);

        assertThat(box.report(3, "run").servers("status").get(0)).isIn("setup_failed", "sync_failed");
        assertThat(box.lines("tested")).isEmpty();
    }

    private List<String> built(String... options) throws Exception {
        Files.deleteIfExists(box.mark("built"));
        box.gpufleet(Stream.concat(Stream.of("build-remote"), Stream.of(options))
                        .toArray(String[]::new))
                .exits(0);
        return box.lines("built");
    }
}
