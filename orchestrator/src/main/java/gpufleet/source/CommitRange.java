package gpufleet.source;

import gpufleet.model.Commit;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.eclipse.jgit.errors.MissingObjectException;
import org.eclipse.jgit.lib.ObjectId;
import org.eclipse.jgit.lib.Repository;
import org.eclipse.jgit.revwalk.RevCommit;
import org.eclipse.jgit.revwalk.RevSort;
import org.eclipse.jgit.revwalk.RevWalk;

/** As {@code git rev-list --topo-order --reverse bad ^good}. */
final class CommitRange {
    private CommitRange() {}

    static List<Commit> between(Repository repository, String good, String bad) throws IOException {
        try (RevWalk walk = new RevWalk(repository)) {
            walk.sort(RevSort.TOPO_KEEP_BRANCH_TOGETHER);
            walk.sort(RevSort.REVERSE, true);
            walk.markStart(walk.parseCommit(ObjectId.fromString(bad)));
            walk.markUninteresting(walk.parseCommit(ObjectId.fromString(good)));
            List<Commit> commits = new ArrayList<>();
            for (RevCommit commit : walk) {
                commits.add(new Commit(
                        commit.name(),
                        commit.getShortMessage(),
                        commit.getAuthorIdent().getName(),
                        Stream.of(commit.getParents()).map(RevCommit::name).toList()));
            }
            return commits;
        } catch (MissingObjectException e) {
            throw new IOException(
                    "the fork no longer has the commit " + e.getObjectId().name() + "; name a good one that it has", e);
        }
    }
}
