package gpufleet.plan;

import gpufleet.agent.json.Json;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Step;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.SlurmSpec;
import gpufleet.agent.protocol.TestFilter;
import gpufleet.agent.protocol.TestFilter.Selector;
import gpufleet.model.FleetConfig;
import gpufleet.model.FleetConfig.Server;
import gpufleet.model.PinnedCommit;
import gpufleet.model.Plan;
import gpufleet.model.Plan.ServerJob;
import gpufleet.model.ServerAddress;
import gpufleet.util.DidYouMean;
import gpufleet.util.HomeDirectory;
import gpufleet.util.UsageException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Decides what each server is to do. A filter that names nothing real is refused, never passed over. */
public final class Planner {
    private final FleetConfig config;
    private final RunRequest request;
    private final List<Server> servers;

    /** @throws UsageException before the fork or any server is asked anything */
    public Planner(FleetConfig config, RunRequest request) {
        this.config = config;
        this.request = request;
        this.servers = config.servers().stream()
                .filter(server -> chosen(request.servers(), server.name()))
                .filter(server -> !backendsOf(server).isEmpty())
                .toList();
        List<String> mistakes = unknownNames();
        if (mistakes.isEmpty()) {
            mistakes = filtersWithoutWork();
        }
        if (!mistakes.isEmpty()) {
            throw new UsageException(String.join("\n", mistakes));
        }
    }

    /** Of the servers that the request chooses. */
    public List<ServerAddress> addresses() {
        return servers.stream().map(Server::address).toList();
    }

    /** @param pin null to test each checkout as it stands */
    public Plan plan(String run, @Nullable PinnedCommit pin, PlanningInputs inputs) {
        List<String> notes = new ArrayList<>(inputs.notes());
        TestFilter filter = new TestFilter(
                request.tests(),
                request.labels(),
                request.nightly(),
                ChangeImpact.affected(config.changes(), inputs.changed(), notes),
                null,
                request.options().overrides().isEmpty()
                        ? null
                        : request.options().overrides());
        List<ServerJob> assignments = new ArrayList<>();
        for (Server server : servers) {
            List<Selector> only = inputs.unfinished() == null ? null : unfinished(server, inputs.unfinished());
            if (only != null && only.isEmpty()) {
                continue;
            }
            String safe = server.name().replaceAll("[^\\w.-]|^\\.", "_");
            boolean taken =
                    assignments.stream().anyMatch(other -> other.folder().equalsIgnoreCase(safe));
            assignments.add(new ServerJob(
                    taken ? safe + "+" + assignments.size() : safe,
                    server.address(),
                    job(run, server, pin, filter.withSelectors(only), inputs),
                    server.requiresBackends(),
                    inputs.timingCache().of(server.name()).hardware(),
                    server.pool()));
        }
        if (assignments.isEmpty()) {
            throw new UsageException("--failed: the last run left nothing to run again");
        }
        boolean unfiltered = request.servers().isEmpty()
                && request.backends().isEmpty()
                && request.suites().isEmpty()
                && inputs.unfinished() == null;
        List<String> mapped = unfiltered && filter.affected() != null ? filter.affected() : List.of();
        return new Plan(
                Json.FORMAT,
                run,
                request.goal(),
                config.fork(),
                pin,
                filter,
                mapped,
                notes,
                ShardAssigner.assign(assignments, inputs.timingCache()),
                new Plan.Scope(
                        config.branch(),
                        !request.suites().isEmpty(),
                        request.options().nightly(),
                        isFleetFiltered() ? true : null,
                        null,
                        null),
                null);
    }

    private boolean isFleetFiltered() {
        return (!request.servers().isEmpty()
                        && servers.size() < config.servers().size())
                || servers.stream()
                        .flatMap(server -> server.backends().stream())
                        .anyMatch(name -> !chosen(request.backends(), name));
    }

    private @Nullable Long cleanAfterMillis() {
        Duration age =
                request.options().clean() ? Duration.ZERO : request.options().nightly() ? config.cleanBuild() : null;
        return age == null ? null : age.toMillis();
    }

    /** What failed on one member of a pool may now run on any. */
    private List<Selector> unfinished(Server server, Map<String, List<Selector>> byServer) {
        return config.servers().stream()
                .filter(other -> other.name().equals(server.name())
                        || (server.pool() != null && server.pool().equals(other.pool())))
                .flatMap(other -> byServer.getOrDefault(other.name(), List.of()).stream())
                .distinct()
                .toList();
    }

    private Job job(String run, Server server, @Nullable PinnedCommit pin, TestFilter filter, PlanningInputs inputs) {
        String worktree = pin == null ? null : pin.worktree();
        boolean pushed = worktree != null
                || (config.fork().onThisMachine() && !server.address().local());
        if (pin != null && server.address().local()) {
            checkNotTheCheckout(server, config.fork().location(), "the FORK");
            checkNotTheCheckout(server, worktree, "the --worktree");
        }
        Source source = pin == null ? null : new Source(config.fork().location(), pin.ref(), pin.commit(), pushed);
        Machine machine = server.machine();
        int jobs = Objects.requireNonNullElse(request.options().jobs(), machine.jobs());
        SlurmSpec slurm = server.slurm();
        List<Backend> backends = backendsOf(server).stream()
                .filter(backend -> filter.selectors() == null
                        || filter.selectors().stream()
                                .anyMatch(part -> part.backend().equals(backend.name())))
                .toList();
        return new Job(
                Json.FORMAT,
                run,
                request.goal(),
                source,
                machine.withJobs(jobs),
                config.recipe().with(backends, suites()),
                request.full() ? stepNames() : request.steps(),
                filter,
                new Job.Mode(
                        request.options().repeat(),
                        request.options().failFast(),
                        Objects.requireNonNullElse(request.options().seed(), config.seed()),
                        cleanAfterMillis()),
                inputs.baseTests(),
                request.goal() == Goal.TEST ? inputs.timingCache().timingsOf(server.name(), server.pool()) : Map.of(),
                Map.of(),
                slurm == null ? null : slurm.withShards(Math.min(slurm.shards().size(), maxShards(filter)), List.of()));
    }

    /** Running one test again should not queue a thousand jobs. */
    private int maxShards(TestFilter filter) {
        List<Selector> only = filter.selectors();
        if (request.goal() != Goal.TEST) {
            return request.goal() == Goal.LIST ? 1 : 0;
        } else if (only != null && only.stream().allMatch(part -> part.unit() != null)) {
            return only.size();
        }
        boolean named =
                !filter.tests().isEmpty() && filter.tests().stream().noneMatch(test -> test.matches("(?s).*[*?].*"));
        return named ? filter.tests().size() : Integer.MAX_VALUE;
    }

    private static void checkNotTheCheckout(Server local, @Nullable String repository, String what) {
        if (HomeDirectory.resolve(HomeDirectory.path(), local.address().checkout())
                .toString()
                .equals(repository)) {
            throw new UsageException(
                    "on local, REMOTE_PATH is " + what + " itself, and a run would move your working tree;"
                            + " give it a folder of its own, or use --no-build");
        }
    }

    private List<Backend> backendsOf(Server server) {
        return server.backends().stream()
                .filter(name -> chosen(request.backends(), name))
                .filter(name -> request.suites().isEmpty() || suites().stream().anyMatch(s -> s.runsOn(name)))
                .flatMap(name ->
                        config.recipe().backends().stream().filter(b -> b.name().equals(name)))
                .toList();
    }

    private List<Suite> suites() {
        return config.recipe().suites().stream()
                .filter(suite -> chosen(request.suites(), suite.name()))
                .map(suite -> suite.withPolicy(request.options().applyTo(suite.policy())))
                .toList();
    }

    private List<String> stepNames() {
        return config.recipe().build().stream().map(Step::name).toList();
    }

    private List<String> unknownNames() {
        List<String> backends = config.servers().stream()
                .flatMap(server -> server.backends().stream())
                .distinct()
                .toList();
        return Stream.of(
                        unknown(
                                "--server",
                                request.servers(),
                                config.servers().stream().map(Server::name).toList()),
                        unknown("--backend", request.backends(), backends),
                        unknown(
                                "--suite",
                                request.suites(),
                                config.recipe().suites().stream()
                                        .map(Suite::name)
                                        .toList()),
                        unknown("--step", request.steps(), stepNames()))
                .flatMap(List::stream)
                .toList();
    }

    /** A message for each name that the configuration lacks. */
    public static List<String> unknown(String option, List<String> asked, List<String> known) {
        return asked.stream()
                .filter(name -> !known.contains(name))
                .map(name -> option + " '" + name + "' is not in the configuration" + DidYouMean.hint(name, known))
                .toList();
    }

    /** Each name is real, but together they would leave something that was asked for untested. */
    private List<String> filtersWithoutWork() {
        List<String> inUse = servers.stream()
                .flatMap(server -> backendsOf(server).stream())
                .map(Backend::name)
                .distinct()
                .toList();
        List<String> mistakes = new ArrayList<>();
        for (String server : request.servers()) {
            if (servers.stream().noneMatch(s -> s.name().equals(server))) {
                mistakes.add("the filters leave nothing to do on the server '" + server + "'");
            }
        }
        request.backends().stream()
                .filter(name -> !inUse.contains(name))
                .forEach(name -> mistakes.add("the filters leave nothing to do for the backend '" + name + "'"));
        suites().stream()
                .filter(suite -> !request.suites().isEmpty() && inUse.stream().noneMatch(suite::runsOn))
                .forEach(suite -> mistakes.add("the suite '" + suite.name() + "' runs on none of the chosen backends"));
        inUse.stream()
                .filter(name -> request.goal() != Goal.BUILD
                        && config.recipe().suitesOn(name).isEmpty())
                .forEach(name -> mistakes.add("the recipe has no suite for the backend '" + name + "'"));
        return mistakes;
    }

    private static boolean chosen(List<String> filter, String name) {
        return filter.isEmpty() || filter.contains(name);
    }
}
