package gpufleet.app;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Secrets;
import gpufleet.cleanup.Cleaner;
import gpufleet.config.FleetConfigReader;
import gpufleet.config.LocalConfig;
import gpufleet.connection.Connection;
import gpufleet.follow.RunServices;
import gpufleet.launch.Transport;
import gpufleet.model.FleetConfig;
import gpufleet.model.PinnedCommit;
import gpufleet.model.Plan;
import gpufleet.plan.Planner;
import gpufleet.plan.RunRequest;
import gpufleet.remote.ConnectionFactory;
import gpufleet.remote.JobFolder;
import gpufleet.report.RerunCommand;
import gpufleet.source.ForkRepository;
import gpufleet.source.Worktree;
import gpufleet.state.JobState;
import gpufleet.store.PassedTestsStore;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import gpufleet.util.Text;
import gpufleet.util.UsageException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** One configuration, with its recorded runs and its connections. A process may have many, also of one file. */
public final class Workspace implements AutoCloseable {
    private final Path file;
    private final RerunCommand rerun;
    private final Consumer<String> warnings;
    private final Transport transport;
    private final ConnectionFactory connections;
    private final Cancellation cancellation = new Cancellation();
    private @Nullable FleetConfig config;
    private @Nullable String localRecipe;

    /** @param rerun how the user calls gpufleet, for the commands that messages and pages suggest */
    public Workspace(Path file, RerunCommand rerun, Consumer<String> warnings, Transport transport) {
        this.transport = transport;
        this.connections = new ConnectionFactory(transport.connector());
        this.file = file;
        this.rerun = rerun;
        this.warnings = warnings;
    }

    public Path file() {
        return file;
    }

    public RerunCommand rerun() {
        return rerun;
    }

    public Cancellation cancellation() {
        return cancellation;
    }

    public void warn(String text) {
        warnings.accept(Text.sanitize(text));
    }

    public synchronized FleetConfig config() {
        config = config != null ? config : FleetConfigReader.read(file, this::warn);
        return config;
    }

    /**
     * Takes the working tree round the configuration's place, on this machine, in place of any configuration.
     *
     * @param recipe null to go by the tree's files
     */
    public synchronized void useLocalTree(@Nullable String recipe, List<String> backends) {
        LocalConfig local = LocalConfig.of(file, recipe);
        config = local.read(backends, this::warn);
        localRecipe = local.recipe();
    }

    private synchronized @Nullable String localRecipe() {
        return localRecipe;
    }

    /** A recorded run can be followed whatever has become of the configuration. */
    synchronized Optional<FleetConfig> configIfValid() {
        try {
            config = config != null ? config : FleetConfigReader.read(file, warning -> {});
            return Optional.of(config);
        } catch (UsageException e) {
            return Optional.empty();
        }
    }

    public ForkRepository fork() {
        return new ForkRepository(config().fork(), config().sshConfig(), store().forkMirror(), config().secrets());
    }

    public RunStore store() {
        return new RunStore(file);
    }

    /** Pins the commit and plans a run. It contacts no server. */
    public Plan plan(RunRequest request, RunSource source) throws IOException {
        return plan(new Planner(config(), request), request, source);
    }

    /** The same, connecting to its servers meanwhile. */
    Plan planAndConnect(RunRequest request, RunSource source) throws IOException {
        Planner planner = new Planner(config(), request);
        connections.connectEarly(planner.addresses());
        return plan(planner, request, source);
    }

    /** For a command that asks its servers many times. */
    public ConnectionFactory keepConnections() {
        connections.keep();
        return connections;
    }

    /** Plans and records a run, connecting to its servers meanwhile. Following it starts its jobs. */
    public RunSession create(RunRequest request, RunSource source) throws IOException {
        Planner planner = new Planner(config(), request);
        boolean givesVerdict = request.goal() != Goal.LIST;
        if (source.failed()) {
            // That nothing is left to run again is no failed start.
            return record(plan(planner, request, source), givesVerdict);
        }
        if (givesVerdict) {
            store().markStarting();
        }
        connections.connectEarly(planner.addresses());
        return record(plan(planner, request, source), givesVerdict);
    }

    private RunSession record(Plan plan, boolean givesVerdict) throws IOException {
        RunRecord run = store().create(plan);
        if (givesVerdict) {
            store().markStarted();
        }
        return new RunSession(this, run);
    }

    /** Records a run that is nobody's latest, and no part of the history. */
    RunSession createTrial(Plan plan) throws IOException {
        return new RunSession(this, store().trials().create(plan));
    }

    /** Here, and on the servers where its job has ended. */
    void removeTrial(RunRecord run) throws IOException {
        store().trials().remove(run.plan().run());
        for (JobState job : run.states()) {
            if (job.ended() && job.job().slurm() == null) {
                try (Connection connection = connections.open(job.serverJob().address())) {
                    new JobFolder(connection, job.serverJob()).scripts().query("rm -rf \"$job\"; true");
                }
            }
        }
    }

    /** @param id a run's id or the start of one, or null for the latest */
    public RunSession open(@Nullable String id) throws IOException {
        return new RunSession(this, store().open(id));
    }

    public Cleaner cleaner(boolean dryRun) {
        return new Cleaner(store(), connections, dryRun);
    }

    RunServices services() {
        return new RunServices(
                store(),
                transport,
                connections,
                () -> configIfValid().map(FleetConfig::secrets).orElse(Secrets.NONE));
    }

    @Override
    public void close() {
        connections.close();
    }

    private Plan plan(Planner planner, RunRequest request, RunSource source) throws IOException {
        ForkRepository fork = fork();
        String worktree = source.worktree();
        PinnedCommit pin = source.noBuild()
                ? null
                : worktree == null
                        ? fork.pin(Objects.requireNonNullElse(source.ref(), config().branch()))
                        : Worktree.snapshot(
                                worktree.isEmpty() ? null : Path.of(worktree), config().fork(), config().file());
        List<String> changed = source.emptyList()
                ? List.of()
                : pin == null || source.changedSince() == null ? null : fork.changedSince(source.changedSince(), pin);
        List<String> notes = new ArrayList<>();
        if (pin != null && worktree == null && Worktree.hasEditsAfter(config().fork(), pin.commit(), config().file())) {
            notes.add("uncommitted changes in " + config().fork() + " are not tested; --worktree tests them");
        }
        if (pin != null && fork.isPartialClone()) {
            notes.add(
                    config().fork()
                            + " is a partial clone, so a server cannot fetch the files that it lacks; name its origin as FORK, or clone it without --filter");
        }
        Plan plan = planner.plan(
                store().newId(),
                pin,
                PlanningInputsLoader.load(store(), config(), request, source.failed(), changed, notes));
        return plan.withOptions(source.allowEmpty(), localRecipe())
                .with(plan.run(), plan.servers(), new PassedTestsStore(store()).read(plan));
    }
}
