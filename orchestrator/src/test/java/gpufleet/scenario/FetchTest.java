package gpufleet.scenario;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.support.ChildProcess;
import gpufleet.support.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class FetchTest {
    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void project() throws Exception {
        box.fork.write("old.prof", "from the commit");
        box.checks("artifacts = [\"plot\"]", "a", "mkdir -p out; echo of a test > out/a.prof; touch plot other");
        box.conf("SERVERS=a b");
    }

    @Test
    void aRunBringsThemBackBesideTheRecipesArtifacts() throws Exception {
        ChildProcess run = box.gpufleet("run", "--fetch", "**/*.prof").exits(0);

        assertThat(run.out()).contains("a: 2 artifacts in", "b: 2 artifacts in");
        assertThat(run.err()).doesNotContain("--fetch");
        assertThat(box.grep("of a test", box.latestRun().resolve("servers/b/artifacts")))
                .contains("out/a.prof");
    }

    @Test
    void whatASessionWroteComesBackEvenIfItFailedAndOutlastsCleanUp() throws Exception {
        ChildProcess exec = box.gpufleet(
                        "exec", "--fetch=*.prof", "--", "sh", "-ec", "echo $GPUFLEET_SERVER > new.prof; exit 5")
                .exits(1);
        ChildProcess debug = box.gpufleet("debug", "a", "--fetch", "out/*").exits(0);
        box.conf("SERVERS=a b", "KEEP=1");
        box.gpufleet("run").exits(0);

        assertThat(fetched(exec)).map(Files::readString).containsExactly("a\n", "b\n");
        assertThat(fetched(debug)).map(Files::readString).containsExactly("of a test\n");
    }

    @Test
    void onlyAStrangersFilesAreLimitedInNumberAndSize() throws Exception {
        box.conf("SERVERS=a");
        box.checks("", "a", "truncate -s 257M large.prof; touch {1..1001}.prof");

        assertThat(box.gpufleet("run", "--fetch", "*.prof").exits(0).out()).contains("1002 artifacts in");
        assertThat(box.bash("find " + box.latestRun() + " -name large.prof -printf %s")
                        .exits(0)
                        .out())
                .isEqualTo(Long.toString(257 << 20));
        assertThat(box.gpufleet("run", "--untrusted", "--ref", "main", "--fetch", "*.prof")
                        .exits(0)
                        .out())
                .contains("2 artifacts stay in the checkout");
    }

    @Test
    void aGlobThatBringsNothingOrIsNoGlobIsSaid() throws Exception {
        box.checks("", "a", "true");

        assertThat(box.gpufleet("run", "--fetch", "old.prof").exits(0).err()).contains("--fetch brought nothing back");
        assertThat(box.gpufleet("exec", "--fetch", "old.prof", "true").exits(0).err())
                .contains("--fetch brought nothing back");
        assertThat(box.gpufleet("run", "--fetch", "[").exits(2).err()).contains("'[' is not a glob");
    }

    private static List<Path> fetched(ChildProcess command) throws IOException {
        return command.err()
                .lines()
                .filter(line -> line.startsWith("fetched "))
                .map(line -> Path.of(line.substring("fetched ".length())))
                .toList();
    }
}
