package gpufleet.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Bringing a checkout to the pinned commit. */
class SourceIT {
    @RegisterExtension
    final Sandbox box = new Sandbox();

    private Repo work;

    @BeforeEach
    void project() throws Exception {
        box.checks("", "show", "cat README >> $MARKS/seen");
        work = new Repo(box, box.home.resolve("work"));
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
        box.conf("FORK=" + other.dir());
        assertThat(box.report(0, "run").servers("commit")).containsExactly(unrelated);
        assertThat(box.lines("seen")).containsExactly("second", "rewritten", "other");
    }

    @Test
    void aBranchThatMovesAfterThePinChangesNothing() throws Exception {
        String pinned = box.fork.head();
        // SETUP runs just before the server fetches.
        box.conf("SETUP=git -C " + box.fork.dir() + " commit -q --amend --allow-empty -m \"moved $RANDOM\"");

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
        serveFork();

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
        box.fork.git("submodule", "add", "../library", "library");
        box.checks("", "show", "cat library/code >> $MARKS/seen");

        box.report(0, "run");

        assertThat(box.lines("seen")).containsExactly("from the submodule");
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

    private void serveFork() throws Exception {
        int port = Fleet.closedPort();
        Started daemon = box.bash("exec git daemon --verbose --export-all --listen=127.0.0.1 --port=" + port
                + " --base-path=" + box.root);
        Sandbox.until(() -> daemon.err().contains("Ready to rumble"));
        box.conf("FORK=git://127.0.0.1:" + port + "/fork");
    }
}
