package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.util.Tasks;
import gpufleet.app.RunSession;
import gpufleet.app.RunSource;
import gpufleet.app.WatchSession;
import gpufleet.app.Workspace;
import gpufleet.follow.ProgressListener;
import gpufleet.plan.RunOptions;
import gpufleet.plan.RunRequest;
import gpufleet.report.RerunCommand;
import gpufleet.support.FakeGpus;
import gpufleet.support.Sandbox;
import gpufleet.verdict.RunResult;
import java.nio.file.Files;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The commands that make many runs of their own. */
class WatchAndBenchTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void benchAlternatesOnOneGpuBuildsOnceAndFailsOnlyForASlowdown() throws Exception {
        FakeGpus.install(box, 2);
        box.conf("BACKENDS=cuda");
        box.recipe("""
                backends.cuda.needs = nvidia
                build = [{ name = b, command = "cat speed >> $MARKS/built" }]
                suites.s { runner = command
                  command = "echo $(cat speed) $CUDA_VISIBLE_DEVICES >> $MARKS/ran; echo speed $(($(cat speed) + $(wc -l < $MARKS/ran) % 3))"
                  figures.speed { pattern = "speed (\\\\d+)", better = higher, tolerance = "10%" } }
                """);
        box.fork.write("speed", "1000\n").commit();
        box.fork.write("speed", "800\n").commit();

        assertThat(box.gpufleet("bench", "--against", "main~1", "--rounds", "3")
                        .exits(1)
                        .out())
                .containsPattern(
                        "cuda/s s +speed +100\\d\\S* +80\\d\\S* +0\\.(79|80)\\d +0\\.\\d+ to 0\\.\\d+ +SLOWER");

        assertThat(box.lines("built")).containsExactly("1000", "800");
        assertThat(box.lines("ran"))
                .map(line -> line.replace(" GPU-a", ""))
                .containsExactly("1000", "800", "800", "1000", "1000", "800", "800", "1000");
        box.gpufleet("bench", "--against", "main", "--ref", "main~1", "--rounds", "3")
                .exits(0);
        assertThat(Sandbox.children(box.confDir.resolve(".gpufleet/trials"))).isEmpty();
    }

    @Test
    void benchGivesNoAnswerIfATestFails() throws Exception {
        box.checks("", "a", "false");

        assertThat(box.gpufleet("bench", "--against", "main").exits(3).out()).contains("FAILED local cpu/checks a");
    }

    @Test
    void watchRunsTheLastFailuresFirstAndCancelsAStaleRun() throws Exception {
        String note = "echo $GPUFLEET_TEST >> $MARKS/ran; ";
        box.checks("jobs = 1", "a", note, "z", note + "false");
        Queue<String> shown = new ConcurrentLinkedQueue<>();
        Workspace workspace = new Workspace(
                box.confDir.resolve("remoteTesting.conf"),
                new RerunCommand(List.of(), List.of()),
                line -> {},
                box.transport());
        Future<?> watch = Tasks.submit(() -> {
            new WatchSession(
                            workspace,
                            RunRequest.ofTests(List.of(), List.of(), List.of(), RunOptions.DEFAULT),
                            new RunSource(null, box.fork.dir().toString(), false, null, false, false, false),
                            screen(shown))
                    .run();
            return true;
        });
        Sandbox.until(() -> shown.contains("red 2"));

        box.fork.write("checks/z", note + "echo $$ > $MARKS/stale; sleep 200");
        long stale = box.pidIn("stale");
        box.fork
                .write("checks/b", note + "[ ! -e $MARKS/stop ] || { echo $$ > $MARKS/last; sleep 200; }")
                .write("checks/z", note);
        Sandbox.until(() -> shown.contains("green 3"));

        assertThat(shown).containsExactly("red 2", "green 1", "green 3");
        assertThat(box.lines("ran")).startsWith("a", "z", "z", "z").endsWith("a", "b", "z");
        assertThat(Sandbox.running(stale)).isFalse();

        Files.createFile(box.mark("stop"));
        box.fork.write("README", "changed");
        box.pidIn("last");
        workspace.cancellation().cancel();
        Tasks.await(watch);
    }

    private static WatchSession.Screen screen(Queue<String> shown) {
        return new WatchSession.Screen() {
            @Override
            public ProgressListener open(RunSession run) {
                return ProgressListener.SILENT;
            }

            @Override
            public void show(RunSession run, RunResult result) {
                shown.add(result.verdict() + " " + result.tests().size());
            }

            @Override
            public void say(String line) {}
        };
    }
}
