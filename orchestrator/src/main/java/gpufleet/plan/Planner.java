package gpufleet.plan;

import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Choice.Part;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Step;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.model.Address;
import gpufleet.model.BadUsage;
import gpufleet.model.Home;
import gpufleet.model.Lab;
import gpufleet.model.Lab.Server;
import gpufleet.model.NearMiss;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Decides what each server is to do. A filter that names nothing real is refused, never passed over. */
public final class Planner {
    private final Lab lab;
    private final Request request;
    private final List<Server> servers;

    /** @throws BadUsage before the fork or any server is asked anything */
    public Planner(Lab lab, Request request) {
        this.lab = lab;
        this.request = request;
        this.servers = lab.servers().stream()
                .filter(server -> chosen(request.servers(), server.name()))
                .filter(server -> !backendsOf(server).isEmpty())
                .toList();
        List<String> mistakes = unknownNames();
        if (mistakes.isEmpty()) {
            mistakes = idleChoices();
        }
        if (!mistakes.isEmpty()) {
            throw new BadUsage(String.join("\n", mistakes));
        }
    }

    /** Of the servers that the request chooses. */
    public List<Address> addresses() {
        return servers.stream().map(Server::address).toList();
    }

    /** @param pin null to test each checkout as it stands */
    public Plan plan(String run, @Nullable Pin pin, Background background) {
        List<String> notes = new ArrayList<>(background.notes());
        Choice choice = new Choice(
                request.tests(),
                request.labels(),
                request.nightly(),
                Changes.affected(lab.changes(), background.changed(), notes),
                null);
        List<Assignment> assignments = new ArrayList<>();
        for (Server server : servers) {
            List<Part> only = background.unfinished() == null ? null : unfinished(server, background.unfinished());
            if (only != null && only.isEmpty()) {
                continue;
            }
            String safe = server.name().replaceAll("[^\\w.-]|^\\.", "_");
            boolean taken =
                    assignments.stream().anyMatch(other -> other.folder().equalsIgnoreCase(safe));
            assignments.add(new Assignment(
                    taken ? safe + "+" + assignments.size() : safe,
                    server.address(),
                    job(
                            run,
                            server,
                            pin,
                            new Choice(choice.tests(), choice.labels(), choice.nightly(), choice.affected(), only),
                            background),
                    server.insists(),
                    background.past().of(server.name()).hardware(),
                    server.pool()));
        }
        if (assignments.isEmpty()) {
            throw new BadUsage("--failed: the last run left nothing to run again");
        }
        boolean unfiltered = request.servers().isEmpty()
                && request.backends().isEmpty()
                && request.suites().isEmpty()
                && background.unfinished() == null;
        List<String> mapped = unfiltered && choice.affected() != null ? choice.affected() : List.of();
        return new Plan(
                Json.FORMAT,
                run,
                request.goal(),
                lab.fork(),
                pin,
                choice,
                mapped,
                notes,
                Shares.dealt(assignments, background.past()),
                new Plan.Scope(
                        lab.branch(),
                        !request.suites().isEmpty(),
                        request.manner().unattended()));
    }

    /** What failed on one member of a pool may now run on any. */
    private List<Part> unfinished(Server server, Map<String, List<Part>> byServer) {
        return lab.servers().stream()
                .filter(other -> other.name().equals(server.name())
                        || (server.pool() != null && server.pool().equals(other.pool())))
                .flatMap(other -> byServer.getOrDefault(other.name(), List.of()).stream())
                .distinct()
                .toList();
    }

    private Job job(String run, Server server, @Nullable Pin pin, Choice choice, Background background) {
        String worktree = pin == null ? null : pin.worktree();
        boolean sent = worktree != null
                || (lab.fork().onThisMachine() && !server.address().local());
        if (pin != null && server.address().local()) {
            checkApart(server, lab.fork().location(), "the FORK");
            checkApart(server, worktree, "the --worktree");
        }
        Source source = pin == null ? null : new Source(lab.fork().location(), pin.ref(), pin.commit(), sent);
        Machine machine = server.machine();
        int jobs = Objects.requireNonNullElse(request.manner().jobs(), machine.jobs());
        Recipe all = lab.recipe();
        Cluster cluster = server.cluster();
        List<Backend> backends = backendsOf(server).stream()
                .filter(backend -> choice.only() == null
                        || choice.only().stream()
                                .anyMatch(part -> part.backend().equals(backend.name())))
                .toList();
        return new Job(
                Json.FORMAT,
                run,
                request.goal(),
                source,
                machine.withJobs(jobs),
                new Recipe(all.setup(), all.build(), backends, suites()),
                request.full() ? stepNames() : request.steps(),
                choice,
                new Job.Mode(
                        request.manner().repeat(),
                        request.manner().failFast(),
                        Objects.requireNonNullElse(request.manner().seed(), lab.seed())),
                background.established(),
                request.goal() == Goal.TEST ? background.past().costsOf(server.name(), server.pool()) : Map.of(),
                Map.of(),
                cluster == null
                        ? null
                        : cluster.with(Math.min(cluster.shards().size(), mostShards(choice)), List.of()));
    }

    /** Running one test again should not queue a thousand jobs. */
    private int mostShards(Choice choice) {
        List<Part> only = choice.only();
        if (request.goal() != Goal.TEST) {
            return request.goal() == Goal.LIST ? 1 : 0;
        } else if (only != null && only.stream().allMatch(part -> part.unit() != null)) {
            return only.size();
        }
        boolean named =
                !choice.tests().isEmpty() && choice.tests().stream().noneMatch(test -> test.matches("(?s).*[*?].*"));
        return named ? choice.tests().size() : Integer.MAX_VALUE;
    }

    private static void checkApart(Server local, @Nullable String repository, String what) {
        if (Home.resolve(Home.path(), local.address().checkout()).toString().equals(repository)) {
            throw new BadUsage("on local, REMOTE_PATH is " + what + " itself, and a run would move your working tree;"
                    + " give it a folder of its own, or use --no-build");
        }
    }

    private List<Backend> backendsOf(Server server) {
        return server.backends().stream()
                .filter(name -> chosen(request.backends(), name))
                .filter(name -> request.suites().isEmpty() || suites().stream().anyMatch(s -> s.runsOn(name)))
                .flatMap(name ->
                        lab.recipe().backends().stream().filter(b -> b.name().equals(name)))
                .toList();
    }

    private List<Suite> suites() {
        return lab.recipe().suites().stream()
                .filter(suite -> chosen(request.suites(), suite.name()))
                .map(suite -> suite.with(request.manner().applyTo(suite.policy())))
                .toList();
    }

    private List<String> stepNames() {
        return lab.recipe().build().stream().map(Step::name).toList();
    }

    private List<String> unknownNames() {
        List<String> backends = lab.servers().stream()
                .flatMap(server -> server.backends().stream())
                .distinct()
                .toList();
        return Stream.of(
                        unknown(
                                "--server",
                                request.servers(),
                                lab.servers().stream().map(Server::name).toList()),
                        unknown("--backend", request.backends(), backends),
                        unknown(
                                "--suite",
                                request.suites(),
                                lab.recipe().suites().stream().map(Suite::name).toList()),
                        unknown("--step", request.steps(), stepNames()))
                .flatMap(List::stream)
                .toList();
    }

    /** A message for each name that the configuration lacks. */
    public static List<String> unknown(String option, List<String> asked, List<String> known) {
        return asked.stream()
                .filter(name -> !known.contains(name))
                .map(name -> option + " '" + name + "' is not in the configuration" + NearMiss.hint(name, known))
                .toList();
    }

    /** Each name is real, but together they would leave something that was asked for untested. */
    private List<String> idleChoices() {
        List<String> inUse = servers.stream()
                .flatMap(server -> backendsOf(server).stream())
                .map(Backend::name)
                .distinct()
                .toList();
        List<String> idle = new ArrayList<>();
        for (String server : request.servers()) {
            if (servers.stream().noneMatch(s -> s.name().equals(server))) {
                idle.add("the filters leave nothing to do on the server '" + server + "'");
            }
        }
        request.backends().stream()
                .filter(name -> !inUse.contains(name))
                .forEach(name -> idle.add("the filters leave nothing to do for the backend '" + name + "'"));
        suites().stream()
                .filter(suite -> !request.suites().isEmpty() && inUse.stream().noneMatch(suite::runsOn))
                .forEach(suite -> idle.add("the suite '" + suite.name() + "' runs on none of the chosen backends"));
        inUse.stream()
                .filter(name -> request.goal() != Goal.BUILD
                        && lab.recipe().suitesOn(name).isEmpty())
                .forEach(name -> idle.add("the recipe has no suite for the backend '" + name + "'"));
        return idle;
    }

    private static boolean chosen(List<String> filter, String name) {
        return filter.isEmpty() || filter.contains(name);
    }
}
