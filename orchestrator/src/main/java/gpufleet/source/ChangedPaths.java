package gpufleet.source;

import gpufleet.util.UsageException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.eclipse.jgit.lib.ObjectId;
import org.eclipse.jgit.lib.Repository;
import org.eclipse.jgit.revwalk.RevCommit;
import org.eclipse.jgit.revwalk.RevWalk;
import org.eclipse.jgit.revwalk.filter.RevFilter;
import org.eclipse.jgit.treewalk.TreeWalk;
import org.eclipse.jgit.treewalk.filter.TreeFilter;

/** As {@code git diff --name-only --no-renames base...tip}. */
final class ChangedPaths {
    private ChangedPaths() {}

    static List<String> between(Repository repository, String base, String tip) throws IOException {
        try (RevWalk commits = new RevWalk(repository);
                TreeWalk trees = new TreeWalk(repository)) {
            RevCommit end = commits.parseCommit(ObjectId.fromString(tip));
            commits.setRevFilter(RevFilter.MERGE_BASE);
            commits.markStart(List.of(end, commits.parseCommit(ObjectId.fromString(base))));
            RevCommit parted = commits.next();
            if (parted == null) {
                throw new UsageException(
                        "--changed-since: " + base + " and " + tip + " have no history in common here");
            }
            trees.reset(parted.getTree(), end.getTree());
            trees.setRecursive(true);
            trees.setFilter(TreeFilter.ANY_DIFF);
            List<String> paths = new ArrayList<>();
            while (trees.next()) {
                paths.add(trees.getPathString());
            }
            return paths;
        }
    }
}
