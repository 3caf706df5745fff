package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Bringing a checkout to the pinned commit. */
class SourceIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private Repo work;
    private Fleet fleet;

    @BeforeEach
    void project() throws Exception {
        box.checks("", "show", "cat README >> $MARKS/seen");
        fleet = Fleet.unprivileged(box).with("gpu");
        work = new Repo(box, fleet.home("gpu").resolve("work"));
    }

    @Test
    void followsAForcePushAndThenAnotherFork() throws Exception {
        String base = box.fork.head();
        box.fork.write("README", "second\n").commit();
        box.report(0, "run");

        box.fork.git("reset", "--hard", base);
        String rewritten = box.fork.write("README", "rewritten\n").commit();
        assertThat(box.report(0, "run").servers("commit")).containsExactly(rewritten);

        Repo other = Repo.create(box, box.root.resolve("other"));
        String unrelated =
                other.write("checks/show", "echo other >> $MARKS/seen\n").commit();
        fleet.conf("gpu", "FORK=" + other.dir());
        assertThat(box.report(0, "run").servers("commit")).containsExactly(unrelated);
        assertThat(box.lines("seen")).containsExactly("second", "rewritten", "other");
    }

    @Test
    void aBranchThatMovesAfterThePinChangesNothing() throws Exception {
        String pinned = box.fork.head();
        box.accountsFolders.add(box.fork.dir());
        // SETUP runs just before the server fetches.
        fleet.conf(
                "gpu",
                "FORK=" + box.fork.serve(),
                "SETUP=git -C " + box.fork.dir() + " commit -q --amend --allow-empty -m \"moved $RANDOM\"");

        Report report = box.report(0, "run");

        assertThat(box.fork.head()).isNotEqualTo(pinned);
        assertThat(report.servers("commit")).containsExactly(pinned);
        assertThat(work.head()).isEqualTo(pinned);
    }

    @Test
    void aUrlIsAskedForBranchesTagsAndIds() throws Exception {
        String old = box.fork.head();
        box.fork.git("tag", "-a", "-m", "release", "v1");
        String newest = box.fork.commit();
        fleet.conf("gpu", "FORK=" + box.fork.serve());

        assertThat(box.report(0, "run").get("commit")).isEqualTo(newest);
        for (String ref : List.of("v1", old, old.substring(0, 9), "main~1")) {
            assertThat(box.gpufleet("run", "--dry-run", "--ref", ref).exits(0).out())
                    .contains("commit: " + old);
        }
        assertThat(box.gpufleet("run", "--ref", "mian").exits(2).err()).contains("did you mean 'main'?");
        assertThat(box.report(3, "run", "--ref", "1".repeat(40)).servers("status"))
                .containsExactly("sync_failed");
        assertThat(box.home.resolve(".config")).doesNotExist();
    }

    @Test
    void aForkThatCannotBeReachedIsIncompleteAndLeavesNoOldReport() throws Exception {
        box.report(0, "run");
        box.conf("FORK=http://me:s3cret@127.0.0.1:" + Fleet.closedPort() + "/x.git");

        assertThat(box.gpufleet("run", "--json", "out.json").exits(3).err())
                .contains("cannot read the fork")
                .doesNotContain("s3cret");
        assertThat(box.lab.resolve("out.json")).doesNotExist();
    }

    @Test
    void nothingOfSomeonesWorkIsDiscarded() throws Exception {
        box.report(0, "run");
        String stray = work.write("mine", "committed\n").commit();
        work.write("README", "my edit\n").write("notes", "untracked\n").write("arrives", "in the way\n");
        box.fork.write("arrives", "theirs\n").commit();

        String notes = box.report(0, "run").servers("notes").get(0);

        assertThat(box.lines("seen")).containsExactly("first", "first");
        assertThat(notes).contains("git stash list", "gpufleet-kept-", "set-aside");
        assertThat(work.git("stash", "show", "-p")).contains("+my edit");
        assertThat(work.git("branch", "--contains", stray)).contains("gpufleet-kept-");
        assertThat(work.dir().resolve("notes")).hasContent("untracked");
        Path aside =
                Sandbox.children(work.dir().resolve(".git/gpufleet/set-aside")).get(0);
        assertThat(aside.resolve("arrives")).hasContent("in the way");
    }

    @Test
    void aFolderThatIsNoCheckoutIsLeftAlone() throws Exception {
        work.write("thesis.tex", "chapter one\n");

        assertThat(box.gpufleet("run").exits(3).out()).contains("is no git checkout");
        assertThat(Sandbox.children(work.dir())).containsExactly(work.dir().resolve("thesis.tex"));
    }

    @Test
    void theForkItselfIsNeverMoved() throws Exception {
        box.conf("REMOTE_PATH=" + box.fork.dir());

        assertThat(box.gpufleet("run").exits(2).err()).contains("REMOTE_PATH is the FORK itself");
    }

    @Test
    void aGitHooksVariablesDoNotReachTheCheckout() throws Exception {
        box.conf();
        work = new Repo(box, box.home.resolve("work"));
        box.env.put("GIT_DIR", box.fork.dir().resolve(".git").toString());
        box.report(0, "run");
        box.env.remove("GIT_DIR");

        assertThat(box.fork.git("symbolic-ref", "HEAD")).isEqualTo("refs/heads/main");
        assertThat(work.head()).isEqualTo(box.fork.head());
    }

    @Test
    void submodulesArrive() throws Exception {
        Repo library = Repo.create(box, box.root.resolve("library"));
        library.write("code", "from the submodule\n").commit();
        box.fork.git("config", "--global", "protocol.file.allow", "always");
        Files.copy(
                box.home.resolve(".gitconfig"),
                fleet.home("gpu").resolve(".gitconfig"),
                StandardCopyOption.REPLACE_EXISTING);
        box.fork.git("submodule", "add", "../library", "library");
        box.checks("", "show", "cat library/code >> $MARKS/seen");

        box.report(0, "run");

        assertThat(box.lines("seen")).containsExactly("from the submodule");

        library.write("code", "never pushed\n").commit();
        box.fork.git("submodule", "update", "--remote");
        box.fork.commit();
        Files.move(library.dir(), box.root.resolve("moved"));
        assertThat(box.report(3, "run").servers("status", "problems").get(0))
                .startsWith("sync_failed")
                .contains("library");
    }

    @Test
    void largeFilesArriveOrAreNamed() throws Exception {
        Programs.require("git-lfs");
        box.fork.git("lfs", "install", "--local");
        box.fork.write("data/.gitattributes", "*.bin filter=lfs\n").write("data/weights.bin", "the real thing\n");
        box.checks("", "show", "cat data/weights.bin >> $MARKS/seen");
        Path objects = box.fork.dir().resolve(".git/lfs/objects");
        Files.move(objects, box.root.resolve("away"));
        assertThat(box.report(3, "run").servers("status", "problems").get(0))
                .startsWith("sync_failed")
                .contains("data/weights.bin");

        fleet.conf("gpu", "SETUP=export GIT_LFS_SKIP_SMUDGE=1");
        assertThat(box.report(0, "run").servers("notes").get(0)).contains("data/weights.bin");

        box.bash("rm -rf " + objects + " && mv ../away " + objects).exits(0);
        box.accountsFolders.add(box.fork.dir());
        fleet.conf("gpu");
        box.report(0, "run");
        assertThat(box.lines("seen")).last().isEqualTo("the real thing");
    }

    @Test
    void namesBeyondAsciiNeedNoLocale() throws Exception {
        box.bash("cd " + box.fork.dir()
                        + " && echo 'test -z \"$LANG$LC_ALL\" && cat données' > checks/试验 && echo whole > données")
                .exits(0);
        box.fork.commit();
        assertThat(box.report(0, "run").outcomes()).containsExactly("show passed", "试验 passed");
    }

    @Test
    void aServerThatCannotReachTheForkIsSentWhatItLacks() throws Exception {
        box.fork
                .write("large", new BigInteger(1_600_000, new Random(1)).toString(32))
                .commit();

        fleet.conf("gpu", "FORK=" + box.fork.serve(), "SETUP=export GIT_PROXY_COMMAND=false");
        Started first = box.gpufleet("run", "-v").exits(0);
        assertThat(first.out()).contains("cannot read the fork; sending the commit");
        assertThat(first.err()).containsPattern("sending 2\\d{5} bytes");

        String second = box.fork.write("README", "second\n").commit();
        assertThat(box.gpufleet("run", "-v").exits(0).err()).containsPattern("sending \\d{3} bytes");
        assertThat(work.head()).isEqualTo(second);
    }

    @Test
    void serversThatShareAHomeWithoutLocksTakeTurnsAndBuildForThemselves() throws Exception {
        Path shim = box.root.resolve("no-locks.so");
        box.start(List.of(
                        Programs.require("gcc").toString(),
                        "-shared",
                        "-fPIC",
                        "-o",
                        shim.toString(),
                        Sandbox.PROJECT
                                .resolve("orchestrator/src/test/resources/no-locks.c")
                                .toString()))
                .exits(0);
        for (String name : List.of("a", "b", "c")) {
            fleet.env.putAll(
                    Map.of("HOME", fleet.home("gpu").toString(), "HOSTNAME", name, "LD_PRELOAD", shim.toString()));
            fleet.start(name, "");
        }
        fleet.conf("a b c");
        box.checks("", "show", Cards.counted("sleep 1; grep -x $GPUFLEET_SERVER built"));
        Files.writeString(
                box.lab.resolve("recipe.conf"),
                "build = [{ name = b, command = \"echo $GPUFLEET_SERVER > built\" }]",
                StandardOpenOption.APPEND);

        Report report = box.report(0, "run");
        assertThat(report.tests("server", "outcome")).containsExactly("a passed", "b passed", "c passed");
        assertThat(Cards.mostAtOnce(box)).isOne();
        assertThat(report.servers("notes").toString()).contains("shares its checkout");
        assertThat(box.mark("lock-refused")).exists();
    }

    @Test
    void aSecondRunWaitsForTheCheckoutAndSaysForWhom() throws Exception {
        box.checks("", "show", "touch $MARKS/began; " + Sandbox.waitFor("go") + " && cat README >> $MARKS/seen");
        Started first = box.gpufleet("run");
        Sandbox.until(() -> Files.exists(box.mark("began")));
        String holder = box.latestRun().getFileName().toString();
        box.fork.write("README", "second\n").commit();

        Started second = box.gpufleet("run");
        Sandbox.until(() -> second.out().contains("waiting for run " + holder));
        Files.createFile(box.mark("go"));

        first.exits(0);
        second.exits(0);
        assertThat(box.lines("seen")).containsExactly("first", "second");
    }
}
