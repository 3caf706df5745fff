package gpufleet.model;

import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.StoredNames;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * All that is needed to start, follow and judge a run, whatever becomes of the configuration afterwards.
 *
 * @param pin null if each checkout is tested as it stands
 * @param choice without what differs from server to server
 * @param mapped what the recipe's map of changes chose, if no other filter can explain that one matches nothing
 */
@StoredNames("format run goal fork pin choice mapped notes servers scope")
public record Plan(
        int format,
        String run,
        Goal goal,
        Fork fork,
        @Nullable Pin pin,
        Choice choice,
        List<String> mapped,
        List<String> notes,
        List<Assignment> servers,
        Scope scope)
        implements Json.Stored {
    public Plan {
        scope = Objects.requireNonNullElse(scope, new Scope("", true, false));
    }

    /**
     * What decides which other runs it is held against.
     *
     * @param branch the configuration's, whatever the run was asked to test
     * @param someSuites whether a filter may have left suites out
     * @param unattended whether the command nightly made it
     */
    @StoredNames("branch someSuites unattended")
    public record Scope(String branch, boolean someSuites, boolean unattended) {}

    /**
     * One server's part.
     *
     * @param folder a name for it that is safe as a file name and unique in the run
     * @param insists whether none of its backends may be absent
     * @param hadBefore the best that earlier runs found of each kind of hardware
     */
    @StoredNames("folder address job insists hadBefore pool")
    public record Assignment(
            String folder,
            Address address,
            Job job,
            boolean insists,
            Map<String, String> hadBefore,
            @Nullable String pool) {
        /** After a folder's name, for the same server's second job. No server's folder holds it. */
        public static final String SECOND = "@2";

        /** Its folder on the server. Servers may share a home, so the name holds the server's. */
        public String jobFolder() {
            return job.run() + "-" + folder;
        }

        /** The pool or cluster among whose jobs unfinished work is given out again. No server's name holds a space. */
        public @Nullable String group() {
            return job.cluster() != null ? "cluster " + name() : pool == null ? null : "pool " + pool;
        }

        /** With the parts that a lead submits. They are not stored, since there may be a thousand. */
        public List<Assignment> withParts() {
            Cluster cluster = job.cluster();
            return cluster == null
                    ? List.of(this)
                    : Stream.concat(
                                    Stream.of(this),
                                    Stream.concat(Stream.of(Cluster.BUILD), cluster.shards().stream())
                                            .map(part -> with(
                                                    folder + "/"
                                                            + cluster.as(part).folder(),
                                                    job.part(part))))
                            .toList();
        }

        public Assignment with(String otherFolder, Job otherJob) {
            return new Assignment(otherFolder, address, otherJob, insists, hadBefore, pool);
        }

        /** With another job, and outside any pool. */
        public Assignment alone(Job otherJob) {
            return new Assignment(folder, address, otherJob, false, Map.of(), null);
        }

        public String name() {
            return job.machine().name();
        }
    }

    /** What it was asked to test. */
    public String branch() {
        return pin == null ? "each checkout as it stood" : pin.asked();
    }

    /** Another commit, from where this run's came. */
    public Pin pinOf(String commit) {
        return pin == null ? new Pin(commit, null, commit) : new Pin(commit, pin.ref(), commit, pin.worktree());
    }

    public int seed() {
        return servers.get(0).job().mode().seed();
    }
}
