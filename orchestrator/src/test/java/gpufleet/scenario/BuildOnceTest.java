package gpufleet.scenario;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.json.Json;
import gpufleet.agent.transfer.Manifest;
import gpufleet.support.ChildProcess;
import gpufleet.support.JsonResult;
import gpufleet.support.Sandbox;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class BuildOnceTest {
    private static final String CHECK = "cmp source out/product";

    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @BeforeEach
    void project() throws Exception {
        box.conf("SERVERS=a b", "BUILD_ON=big", "[server big]");
        box.fork.write(".gitignore", "out\n").write("source", "1\n");
        commit("", CHECK);
    }

    /** Like make, the build goes by the files' times. */
    private String commit(String build, String check, String... recipe) throws Exception {
        box.fork.write(
                "build.sh",
                "set -e; echo $GPUFLEET_SERVER >> $MARKS/built; mkdir -p out\n"
                        + "[ out/product -nt source ] || cp source out/product\n" + build + "\n");
        box.recipe("build = [{ name = all, command = \"bash build.sh\", incremental = true }]\n"
                + "suites.s { runner = command, list = \"echo 1; echo 2\", command = \"bash -ex check.sh\" }\n"
                + String.join("\n", recipe));
        return box.fork.write("check.sh", check + "\n").commit();
    }

    private Path file(String server, String path) {
        return box.root.resolve(server).resolve("work").resolve(path);
    }

    @Test
    void theServersGetWhatTheStepsMadeAndLoseWhatTheyRemoved() throws Exception {
        box.fork.write("patched", "old\n").write("dropped", "");
        commit("""
                mkdir -p out/empty 'out/größe x'; echo true > out/run; chmod 750 out/run; touch -d @1234567890.5 out/run
                ln -sfn run out/near; ln -sfn $PWD/source out/far; echo $PWD/source > out/where
                seq 300000 > out/large; rm -f out/old; grep -q 2 source || { echo new > patched; rm dropped; echo x > out/old; }""", CHECK + """

                [ "$(stat -c '%a %.1Y' out/run)" = '750 1234567890.5' ]; [ -d out/empty ]; [ -d 'out/größe x' ]
                [ "$(readlink out/near out/far | xargs)" = "run $PWD/source" ]; [ "$(cat out/where)" = $PWD/source ]
                seq 300000 | cmp - out/large; grep new patched; [ ! -e dropped ]""");
        assertThat(box.report(0, "run").servers("name", "status")).containsExactly("a ok", "b ok");
        assertThat(box.lines("built")).containsExactly("big");

        Files.writeString(file("a", "out/run"), "typed by a person");
        box.fork.write("source", "2\n");
        box.fork
                .write("check.sh", CHECK + "; [ ! -e out/old ]; grep true out/run; grep old patched; [ -e dropped ]")
                .commit();
        assertThat(box.gpufleet("run").exits(0).out()).containsPattern("b: sending 1 KiB of \\d+ KiB of products");
        assertThat(file("a", ".git/gpufleet/removed/out/run")).hasContent("typed by a person");
        assertThat(box.gpufleet("logs", "--build").exits(0).err()).doesNotContain("not fetched");
        box.gpufleet("run", "--no-build").exits(0);
        assertThat(box.lines("built")).containsExactly("big", "big");
    }

    @Test
    void aFailedBuildIsReportedOnceAndNoServerIsContacted() throws Exception {
        commit("echo no such type; exit 1", CHECK);
        box.unreachable().addAll(List.of("a", "b"));

        assertThat(box.gpufleet("run").exits(1).out())
                .containsOnlyOnce("| no such type")
                .contains("on big, build step 'all' failed", "@build/logs/")
                .doesNotContain("refused");
        assertThat(box.gpufleet("logs").exits(0).out()).containsOnlyOnce("no such type");

        box.unreachable().clear();
        commit("", CHECK);
        assertThat(box.report(0, "run", "--failed").outcomes()).hasSize(4);
    }

    @Test
    void whileTheBuilderIsDownServersBuildFromNothingOfItsAndLaterKeepNothingOfTheirOwn() throws Exception {
        commit(
                "[ $GPUFLEET_SERVER = a ] || touch -d tomorrow out/product; touch out/of-$GPUFLEET_SERVER; [ $GPUFLEET_SERVER != b ] || no-compiler",
                CHECK);
        box.gpufleet("run").exits(0);

        box.unreachable().add("big");
        box.fork.write("source", "2\n").commit();
        JsonResult down = box.report(3, "run");
        assertThat(down.servers("name", "status")).containsExactly("a ok", "b not_built");
        assertThat(down.tests("server", "outcome")).containsOnly("a passed");
        assertThat(down.json().toString()).contains("for want of a build from big: Connection refused");
        assertThat(file("a", "out")).isDirectoryNotContaining("glob:**/of-big");

        box.unreachable().clear();
        box.gpufleet("run", "--ref", "main~").exits(0);
        assertThat(file("a", "out")).isDirectoryNotContaining("glob:**/of-a");
    }

    @Test
    void aMemberBuildsEachVariantOnceForItsPoolAlsoWhenDetached() throws Exception {
        box.conf("SERVERS=a b", "POOL=p", "BUILD_ON=a");
        commit(
                "echo $V > out/variant",
                "grep -x $GPUFLEET_VARIANT out/variant",
                "variants { x.env.V = x, y.env.V = y }");

        box.gpufleet("run", "--detach").exits(0);
        box.awaitAgents();
        box.unreachable().add("big");
        assertThat(box.report(0, "attach").outcomes()).hasSize(4);
        assertThat(box.lines("built")).containsExactly("a", "a");
    }

    @Test
    void aWorkingTreeASessionAndABisectionTakeTheirBuildsToo() throws Exception {
        box.conf("SERVERS=a", "BUILD_ON=local");
        String good = commit("", "grep -v bad out/product");
        box.fork.write("source", "bad\n");
        box.gpufleet("run", "--worktree=" + box.fork.dir()).exits(1);
        box.gpufleet("exec", "--", "grep", "-qx", "1", "out/product").exits(0);

        String bad = box.fork.commit();
        box.fork.write("other", "").commit();
        box.gpufleet("run").exits(1);
        assertThat(box.gpufleet("bisect", "1", "--good", good).exits(0).out()).contains(bad.substring(0, 7));
        assertThat(box.lines("built")).containsOnly("local");
    }

    @Test
    void cancellingDuringTheBuildStartsNothing() throws Exception {
        commit(Sandbox.waitFor("never"), CHECK);
        ChildProcess run = box.gpufleet("run");
        Sandbox.until(() -> !box.lines("built").isEmpty());

        box.gpufleet("cancel").exits(0);
        assertThat(run.exit()).isNotZero();
        assertThat(run.out()).contains("CANCELLED");
        assertThat(box.root.resolve("a")).doesNotExist();
    }

    @Test
    void aBuildThatLeavesItsCheckoutIsMadeOnEachServer() throws Exception {
        commit("mkdir -p $HOME/prefix; cp source $HOME/prefix/lib", "cmp source ~/prefix/lib");
        assertThat(box.gpufleet("run").exits(0).out()).contains("build step 'all' writes outside the checkout");
        assertThat(box.lines("built")).contains("a", "b");
    }

    @Test
    void soIsOneThatPutsItsPathIntoAnArchiveOtherThanInALibrary() throws Exception {
        String archive = "cd out; rm -f *.jar; python3 -m zipfile -c app.jar ";
        commit("echo 'int n;' | gcc -g -shared -x c - -o out/lib.so; " + archive + "lib.so", CHECK);
        box.gpufleet("run").exits(0);
        assertThat(box.lines("built")).containsExactly("big");

        commit(
                "echo $PWD/source > out/where; " + archive + "where",
                "python3 -m zipfile -e out/app.jar $TMPDIR; [ $(cat $TMPDIR/where) = $PWD/source ]");
        for (int run = 0; run < 2; run++) {
            assertThat(box.gpufleet("run").exits(0).out()).contains("where in out/app.jar holds the checkout's path");
        }
    }

    @Test
    void programsFindTheirLibrariesAndFilesAtAnotherPathOrTheRunSaysWhyNot() throws Exception {
        box.conf("SERVERS=a", "JOBS=1", "BUILD_ON=big", "[server big]");
        box.fork.write("lib.cc", "int answer() { return 0; }\n").write("main.cc", """
                #include <string>
                #include <unistd.h>
                int answer();
                std::string file() { return FILE_NAME; }
                int main() { return answer() + link(file().c_str(), "out/seen"); }
                """);
        String build = "g++ -shared -fPIC lib.cc -o out/libanswer.so\n"
                + "g++ -O2 -DFILE_NAME=\\\"$PWD/source\\\" main.cc -o out/main -Lout -lanswer -Wl,-rpath,$PWD/out";
        String check = "rm -f out/seen; out/main; [ out/seen -ef source ]; ldd out/main | grep /a/+work/out -E";
        commit(build, check);
        box.gpufleet("run").exits(0);

        commit(build + " -Wl,--no-as-needed -L$MARKS -lrare", check);
        box.bash("cd $MARKS; gcc -shared -x c /dev/null -o librare.so").exits(0);
        JsonResult lacking = box.report(3, "run");
        assertThat(lacking.json().toString()).contains("lacks: librare.so (first for out/main)");
        assertThat(lacking.outcomes()).isEmpty();

        commit(build.replace("$PWD/source", "../${PWD##*/}/source"), check);
        assertThat(box.gpufleet("run").exits(3).out()).contains("path baked into out/main");
    }

    @Test
    void anUntrustedBuildReachesOnlyUntrustedCheckoutsAndItsLinksAreNotFollowed() throws Exception {
        box.conf("SERVERS=a", "BUILD_ON=big", "[server big]");
        box.gpufleet("run").exits(0);
        Path secret = Sandbox.write(box.root.resolve("big/secret"), "only on the builder");
        box.fork.git("checkout", "-qb", "theirs");
        box.fork.write("source", "theirs\n").write("check.sh", CHECK + "; [ -L out/link ]\n");
        box.fork
                .write("build.sh", "mkdir out; cp source out/product; ln -s " + secret + " out/link\n")
                .commit();

        box.gpufleet("run", "--untrusted", "--ref", "theirs").exits(0);
        assertThat(file("a", "out/product")).hasContent("1");
        assertThat(file("a", "out")).isDirectoryNotContaining("glob:**/link");
    }

    @Test
    void aDamagedChunkIsNeverTestedAndIsSentAgain() throws Exception {
        commit("seq 9 > out/second", CHECK);
        box.gpufleet("run").exits(0);
        for (Path chunk : Sandbox.children(box.root.resolve("a/.gpufleet/chunks"))) {
            Files.write(chunk, new byte[(int) Files.size(chunk)]);
        }
        Files.delete(file("a", "out/product"));
        Files.delete(file("a", "out/second"));

        assertThat(box.report(3, "run").tests("server", "outcome")).containsOnly("b passed");
        box.gpufleet("run").exits(0);
    }

    @Test
    void dataIsSentOnceFollowsItsChangesAndReplacesNoFileOfTheCommit() throws Exception {
        box.fork.write(".gitignore", "out\n*.bin\n").write("data/README", "committed\n");
        commit(
                "cp data/in.bin out/copy",
                "grep committed data/README; cmp out/copy $MARKS/in; ls data > $MARKS/seen",
                "data = [data]");
        Files.writeString(box.mark("in"), "first");
        Files.createSymbolicLink(box.fork.dir().resolve("data/in.bin"), box.mark("in"));
        box.fork.write("data/README", "edited\n").write("data/old.bin", "old");
        assertThat(box.gpufleet("run").exits(0).out()).contains("a: sending 1 KiB of 1 KiB of data");
        assertThat(box.gpufleet("run").exits(0).out()).doesNotContain("sending 1");
        assertThat(box.lines("built")).hasSize(1);

        Files.writeString(box.mark("in"), "other");
        Files.delete(box.fork.dir().resolve("data/old.bin"));
        box.gpufleet("run").exits(0);
        assertThat(box.lines("seen")).containsExactlyInAnyOrder("README", "in.bin");

        commit("", CHECK, "data = [absent]");
        assertThat(box.gpufleet("run").exits(3).out()).contains("cannot send the recipe's data: there is no ");
        commit("", CHECK, "data = [\"../home/.ssh\"]");
        assertThat(box.gpufleet("run").exits(2).err()).contains("is no path within the project");
    }

    @Test
    void anUntrustedCommitGetsTheDataOnlyIfThatIsPublic() throws Exception {
        box.conf("SERVERS=a");
        commit("", "cat data/in.bin; false", "data = [data]");
        box.fork.write("build.sh", "").commit();
        box.fork.write("data/in.bin", "licensed weights");
        assertThat(box.gpufleet("run").exits(1).out()).contains("licensed weights");

        assertThat(box.gpufleet("run", "--untrusted", "--ref", "main").exits(1).out())
                .contains("data/in.bin: No such file", "unless that says 'public-data = true'")
                .doesNotContain("licensed weights");

        box.bash("echo $'\\npublic-data = true' >> " + box.confDir.resolve("recipe.conf"))
                .exits(0);
        assertThat(box.gpufleet("run", "--untrusted", "--ref", "main").exits(1).out())
                .contains("licensed weights");
    }

    @Test
    void aBuildForAnotherProcessorCommitOrPlaceIsRefused() throws Exception {
        box.conf("SERVERS=a", "BUILD_ON=big", "[server big]");
        box.gpufleet("run").exits(0);
        Path run = box.latestRun();
        Path manifest = run.resolve("servers/a@build/products.json.gz");
        String text = Json.text(Manifest.read(manifest));

        for (List<String> change : List.of(
                List.of("Linux ", "Linux not-", "is for Linux not-"),
                List.of(box.fork.head(), "0123", "is of another commit"),
                List.of("out/product", "../product", "is damaged at '../product'"),
                List.of("out/product", ".git/hooks/post-checkout", "is damaged at '.git/"))) {
            Json.parse(text.replace(change.get(0), change.get(1)).getBytes(UTF_8), Manifest.class)
                    .write(run.resolve("draft"), manifest);
            // As if the controller had died just before it started the server.
            box.bash("rm -rf " + run + "/servers/a " + box.root + "/a/.gpufleet/jobs")
                    .exits(0);
            assertThat(box.gpufleet("attach").exits(3).out()).contains(change.get(2));
        }
    }

    @Test
    void aMistypedBuilderIsRefused() throws Exception {
        box.conf("SERVERS=a b", "BUILD_ON=bigg", "[server big]");
        assertThat(box.gpufleet("run").exits(2).err()).contains("not 'bigg'", "'big'");
    }
}
