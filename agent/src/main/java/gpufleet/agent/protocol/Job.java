package gpufleet.agent.protocol;

import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Everything that one server is to do in one run. It is written once and never changed.
 *
 * @param source null to take the checkout as it stands, without building
 * @param recipe with only the backends and suites that this server is asked for
 * @param forcedSteps build steps to run, up to date or not, in place of the out-of-date ones
 * @param established by suite, the tests that the last run of its base branch had
 * @param costs by {@link #key}
 * @param shares by {@link #key}; a suite without one runs whole. In a lead's job their owners are left open
 * @param cluster null unless it goes through Slurm
 */
@StoredNames("format run goal source machine recipe forcedSteps choice mode established costs shares cluster")
public record Job(
        int format,
        String run,
        Goal goal,
        @Nullable Source source,
        Machine machine,
        Recipe recipe,
        List<String> forcedSteps,
        Choice choice,
        Mode mode,
        Map<String, List<String>> established,
        Map<String, Costs> costs,
        Map<String, Share> shares,
        @Nullable Cluster cluster)
        implements Json.Stored {
    private static final int FIRST_INHERITED_LOG = 500_000_000;

    public Job {
        costs = Objects.requireNonNullElse(costs, Map.of());
        shares = Objects.requireNonNullElse(shares, Map.of());
    }

    /** How far the job goes. */
    @StoredNames("build list test")
    public enum Goal {
        BUILD,
        LIST,
        TEST;

        @Override
        public String toString() {
            return Words.of(this);
        }
    }

    /**
     * @param ref the fork's full name for the branch or tag, if a name was given
     * @param sent whether the controller sends missing objects, since the server cannot fetch them
     */
    @StoredNames("fork ref commit sent")
    public record Source(String fork, @Nullable String ref, String commit, boolean sent) {}

    /**
     * @param gpus indexes or UUIDs of the cards that we may use; empty for all
     * @param jobs most units at once, or 0 for the CPU count
     * @param secrets the variables whose values must not be written down
     */
    @StoredNames("name setup gpus jobs leasing secrets")
    public record Machine(
            String name, String setup, List<String> gpus, int jobs, Leasing leasing, List<String> secrets) {
        public Machine withCards(List<String> cards) {
            return new Machine(name, setup, cards, jobs, leasing, secrets);
        }

        public Machine withJobs(int most) {
            return new Machine(name, setup, gpus, most, leasing, secrets);
        }

        public Machine {
            secrets = Objects.requireNonNullElse(secrets, List.of());
            leasing = Objects.requireNonNullElse(leasing, Leasing.USUAL);
        }
    }

    /**
     * @param folder where all who use the machine keep their leases
     * @param waitMillis how long other people's jobs may keep every waiting unit from its cards
     */
    @StoredNames("folder waitMillis")
    public record Leasing(String folder, long waitMillis) {
        public static final Leasing USUAL =
                new Leasing("/tmp", Duration.ofMinutes(30).toMillis());
    }

    /** @param repeat how often each test must pass. One that fails at once gets its suite's retries instead */
    @StoredNames("repeat failFast seed")
    public record Mode(int repeat, boolean failFast, int seed) {
        /** GoogleTest takes no larger one. */
        public static final int LARGEST_SEED = 99_999;
    }

    /** The name of a suite on a backend. */
    public static String key(String backend, String suite) {
        return backend + "/" + suite;
    }

    /** Whether it takes over what other members of its pool left unfinished. */
    public boolean inherits() {
        return shares.values().stream().anyMatch(share -> share.cuts().size() > 1);
    }

    public Job with(List<Recipe.Backend> backends, Map<String, Share> other) {
        Recipe part = new Recipe(recipe.setup(), recipe.build(), backends, recipe.suites());
        return new Job(
                format,
                run,
                goal,
                source,
                machine,
                part,
                forcedSteps,
                choice,
                mode,
                established,
                costs,
                other,
                cluster);
    }

    public Job on(Cluster other) {
        return new Job(
                format,
                run,
                goal,
                source,
                machine,
                recipe,
                forcedSteps,
                choice,
                mode,
                established,
                costs,
                shares,
                other);
    }

    /** The job of one of this lead's parts. */
    public Job part(int number) {
        Map<String, Share> own = new TreeMap<>();
        if (number != Cluster.BUILD) {
            shares.forEach((key, share) -> own.put(
                    key,
                    new Share(List.of(new Share.Cut(share.cuts().get(0).split(), List.of(number))), share.done())));
        }
        return new Job(
                format,
                run,
                number == Cluster.BUILD ? Goal.BUILD : goal,
                source,
                machine,
                recipe,
                forcedSteps,
                choice,
                mode,
                established,
                costs,
                own,
                Objects.requireNonNull(cluster).as(number));
    }

    /** Whether its own agent is to list the suites. */
    public boolean lists() {
        return goal != Goal.BUILD && (cluster == null || cluster.part() != Cluster.LEAD);
    }

    /** Its logs' numbers are above this, so that a server's name and a number find any log. */
    public int firstLog() {
        return cluster != null ? cluster.firstLog() : inherits() ? FIRST_INHERITED_LOG : 0;
    }
}
