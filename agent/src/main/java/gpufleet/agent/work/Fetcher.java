package gpufleet.agent.work;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;

/** Gets the pinned commit into the server's repository. It names the fork each time and changes no remote or branch. */
final class Fetcher {
    private final Git git;
    private final Path checkout;
    private final Path jobFolder;

    Fetcher(Git git, Path checkout, Path jobFolder) {
        this.git = git;
        this.checkout = checkout;
        this.jobFolder = jobFolder;
    }

    void obtain(Source source) throws IOException {
        Path pack = jobFolder.resolve(JobFiles.PACK);
        if (Files.exists(pack)) {
            unpack(pack);
        }
        String complaint = "";
        for (String refspec : source.sent() ? List.<String>of() : refspecs(source)) {
            if (has(source.commit())) {
                return;
            }
            Git.Reply fetch = git.runWithSetup(
                    "fetch", "--quiet", "--update-shallow", "--recurse-submodules=no", "--", source.fork(), refspec);
            complaint = complaint.isEmpty() && !fetch.exit().ok() ? ": " + fetch.complaint() : complaint;
        }
        if (!has(source.commit())) {
            throw new CannotGoOn(
                    Status.SYNC_FAILED, "cannot get commit " + source.commit() + " from the fork" + complaint);
        }
    }

    /** The branch may have moved since the commit was pinned, and not every host gives out a commit by its id. */
    private static List<String> refspecs(Source source) {
        List<String> refspecs = new ArrayList<>();
        if (source.ref() != null) {
            refspecs.add("+" + source.ref() + ":refs/gpufleet/fetched");
        }
        refspecs.add("+" + source.commit() + ":refs/gpufleet/fetched");
        refspecs.add("+refs/heads/*:refs/gpufleet/fork/*");
        return refspecs;
    }

    /** With all that it needs: a transfer that was cut can leave a commit without its trees. */
    private boolean has(String commit) throws IOException {
        return git.run("rev-list", "--quiet", "--objects", commit, "--not", "--all")
                .exit()
                .ok();
    }

    private void unpack(Path pack) throws IOException {
        // A fetch does this by itself. Without it, packs would pile up.
        git.run("gc", "--auto", "--quiet");
        git.run(List.of("index-pack", "--stdin", "--fix-thin"), " < " + Bash.quote(pack.toString()))
                .orFail();
        Files.delete(pack);

        Path cuts = jobFolder.resolve(JobFiles.SHALLOW);
        for (String cut : Files.exists(cuts) ? Files.readAllLines(cuts) : List.<String>of()) {
            if (git.run("cat-file", "-e", cut).exit().ok() && !has(cut)) {
                String shallow = git.run("rev-parse", "--git-path", "shallow")
                        .orFail()
                        .out()
                        .strip();
                Files.writeString(
                        checkout.resolve(shallow), cut + "\n", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            }
        }
    }
}
