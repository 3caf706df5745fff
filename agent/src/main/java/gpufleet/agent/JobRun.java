package gpufleet.agent;

import gpufleet.agent.build.IncrementalBuild;
import gpufleet.agent.checkout.Checkout;
import gpufleet.agent.checkout.CheckoutLock;
import gpufleet.agent.checkout.CheckoutPool;
import gpufleet.agent.checkout.Git;
import gpufleet.agent.checkout.GitFolders;
import gpufleet.agent.checkout.InstallLock;
import gpufleet.agent.checkout.SharedRepository;
import gpufleet.agent.checkout.SlurmCheckoutLock;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.environment.ProjectEnvironment;
import gpufleet.agent.execution.ParallelSuites;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.JobSlots;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.Journal;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.job.SetupChecks;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.monitor.HardwareDetector;
import gpufleet.agent.products.Products;
import gpufleet.agent.products.SentFiles;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.JournalEvent.Phase;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Session;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.session.SessionHost;
import gpufleet.agent.slurm.SlurmCommands;
import gpufleet.agent.slurm.SlurmSubmitter;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Calls a job's steps in order, once it holds a checkout: sync, probe, build and test. */
final class JobRun implements Closeable {
    private final Job job;
    private final JobPaths paths;
    private final Path root;
    private final Path main;
    private final Path state;
    private final ProcessSupervisor processes;
    private final Journal journal;
    private final Git git;
    private final Checkout checkout;
    private final RecipeShell shell;
    private final SetupChecks setup;
    private final SentFiles sent;
    private @Nullable String slotGroup;

    JobRun(Job job, JobPaths paths, Path root, ProcessSupervisor processes, TempDirectory tempDir, Journal journal)
            throws IOException {
        GitFolders folders = new GitFolders(root);
        this.job = job;
        this.paths = paths;
        this.root = root;
        this.main = folders.main();
        this.state = folders.state();
        this.processes = processes;
        this.journal = journal;
        this.git = new Git(root, processes, job);
        this.checkout = new Checkout(root, git, journal, job.run());
        this.shell = new RecipeShell(job, paths.own(), root, main, processes, tempDir, journal.masker());
        this.setup = new SetupChecks(job, shell, journal.masker());
        this.sent = new SentFiles(job, paths, state, shell, journal);
    }

    /** Returns false if the set-up fails in a checkout that replaces the main one because of a shared home. */
    boolean run(SharedRepository repository, CheckoutPool.Held held, InstallLock installs) throws IOException {
        Source source = job.source();
        IncrementalBuild build = newBuild(installs);
        // Mask the padding of the checkout's name, which would clutter every compiler message.
        journal.masker().add(held.place().padding());
        journal.enter(Phase.SYNC, "");
        if (source != null) {
            repository.sync(root, source.commit(), () -> sync(source, build));
            build.removeStaleFiles(source.commit());
            sent.place(source.commit(), git, build);
        }
        git.forbidIfUntrusted();
        if (held.place().replacesMain() && !setup.succeeds()) {
            return false;
        }
        String commit = source == null ? useCurrentCheckout(build) : source.commit();
        journal.add(new JournalEvent.CheckedOut(commit));
        Job.Checkouts checkouts = job.machine().checkouts();
        if (checkouts != null && (checkouts.count() > 1 || job.recipe().variant() != null) && job.goal() == Goal.TEST) {
            slotGroup = main + "\n" + held.place().server();
        }
        if (job.slurm() != null) {
            submit(commit, build, held.lock(), installs);
        } else if (job.goal() == Goal.PRODUCTS) {
            setUp();
            new Products(job, paths, state, shell, sent).build(commit, build);
        } else {
            buildAndTest(commit, build);
        }
        return true;
    }

    private IncrementalBuild newBuild(InstallLock installs) throws IOException {
        ProjectEnvironment environment = job.recipe().environment() == null
                ? null
                : new ProjectEnvironment(job, state, paths.tool(), shell, journal);
        return new IncrementalBuild(job, state, git, shell, journal, installs, environment);
    }

    private void buildAndTest(String commit, IncrementalBuild build) throws IOException {
        HardwareDetector detector = setUp();
        Map<String, GpuInventory> usable = new LinkedHashMap<>(detector.usableBackends());
        Set<String> backends = Set.copyOf(usable.keySet());
        if (sent.hasProducts()) {
            sent.checkLibraries(backends);
        } else {
            usable.keySet()
                    .retainAll(job.source() == null ? build.runInPlace(commit, backends) : build.run(commit, backends));
        }
        if (job.goal() == Goal.BUILD || (build.hasFailed() && (usable.isEmpty() || job.goal() == Goal.SESSION))) {
            return;
        }
        testAndTrack(usable, detector, build);
    }

    private void testAndTrack(Map<String, GpuInventory> usable, HardwareDetector detector, IncrementalBuild build)
            throws IOException {
        if (job.goal() == Goal.SESSION) {
            // A session's files are the user's own, so they are not tracked, and no later run removes them.
            test(usable, detector);
        } else {
            build.trackTests(paths.isSlurmTask() ? paths.name() : null, usable.keySet(), () -> test(usable, detector));
        }
    }

    /** Submits the job's tasks to Slurm. If the build is up to date, no build task is queued. */
    private void submit(String commit, IncrementalBuild build, CheckoutLock lock, InstallLock installs)
            throws IOException {
        // Pull the image now, since the compute nodes may have no network.
        new Isolation(job, paths, shell, journal).open();
        boolean needsBuild = job.source() != null && build.isNeeded(commit, allBackends());
        if (job.source() == null) {
            build.useAsBuilt(commit, allBackends());
        } else if (!needsBuild) {
            build.runDueSteps(commit, allBackends());
        }
        if (!needsBuild && !build.hasFailed()) {
            SlurmCheckoutLock.markBuilt(paths.job(), commit);
        }
        lock.reserve(paths.job().resolve(JobFiles.LOCK_LINK));
        installs.reserve();
        processes.checkNotStopped();
        journal.add(new SlurmSubmitter(
                        job, paths, new SlurmCommands(job, root, hideSetUp(job, new ProcessSupervisor(paths.name()))))
                .submit(needsBuild, root));
        processes.checkNotStopped();
    }

    void runSlurmTask() throws IOException {
        git.forbidIfUntrusted();
        try (SlurmCheckoutLock lock = new SlurmCheckoutLock(paths.job(), processes, journal)) {
            Source source = job.source();
            String commit = lock.await(job.goal() == Goal.BUILD && source != null ? source.commit() : null, checkout);
            journal.add(new JournalEvent.CheckedOut(commit));
            HardwareDetector detector = setUp();
            IncrementalBuild build = newBuild(InstallLock.ofSlurmTask(main, paths, processes, journal));
            if (job.goal() != Goal.BUILD) {
                build.useEnvironmentAsMade();
                testAndTrack(detector.usableBackends(), detector, build);
                return;
            }
            build.run(commit, allBackends());
            if (!build.hasFailed()) {
                SlurmCheckoutLock.markBuilt(paths.job(), commit);
            }
        }
    }

    @Override
    public void close() throws IOException {
        shell.close();
    }

    static ProcessSupervisor hideSetUp(Job job, ProcessSupervisor supervisor) {
        supervisor.hide(job.machine().setup());
        supervisor.hide(job.recipe().setup());
        Optional.ofNullable(job.recipe().variant()).ifPresent(variant -> supervisor.hide(variant.setup()));
        return supervisor;
    }

    /** A cluster builds for every backend, since the node that builds need not have the hardware. */
    private Set<String> allBackends() {
        return job.recipe().backends().stream().map(Backend::name).collect(Collectors.toSet());
    }

    /**
     * Checks the set-up: first on the server, where SETUP may provide the container runtime, and then in the image or
     * the sandbox.
     */
    private HardwareDetector setUp() throws IOException {
        setup.collectSecrets();
        setup.check();
        if (new Isolation(job, paths, shell, journal).open()) {
            setup.collectSecrets();
            setup.check();
        }
        return new HardwareDetector(job, shell, journal);
    }

    private void sync(Source source, IncrementalBuild build) throws IOException {
        build.invalidateIfBuiltElsewhere();
        checkout.undoInterruptedCheckout(state);
        Checkout.State found = checkout.state();
        if (found.isExactly(source.commit())) {
            checkout.updateSubmodules(source);
        } else {
            build.invalidateEditedSteps(found);
            checkout.checkOut(source, found, state);
        }
        checkout.fetchLfsFiles(source, state);
    }

    private String useCurrentCheckout(IncrementalBuild build) throws IOException {
        Checkout.State found = checkout.state();
        if (found.commit() == null) {
            throw new JobAbortedException(
                    JobStatus.NOT_BUILT, "nothing is checked out at " + root + "; run build-remote first");
        }
        if (found.edited()) {
            journal.notice(root + " has uncommitted edits, which are tested with the commit");
        }
        if (job.forcedSteps().isEmpty()) {
            build.reportIfStale(found);
        }
        return found.commit();
    }

    private void test(Map<String, GpuInventory> usable, HardwareDetector detector) throws IOException {
        List<SuiteTarget> targets = new ArrayList<>();
        for (Backend backend : job.recipe().backends()) {
            GpuInventory inventory = usable.get(backend.name());
            for (Suite suite : job.recipe().suitesOn(backend.name())) {
                if (inventory != null) {
                    targets.add(new SuiteTarget(job, suite, backend, inventory));
                }
            }
        }
        Session session = job.mode().session();
        if (session != null) {
            try (GpuMonitor monitor = new GpuMonitor(detector.monitored(), shell, processes, journal);
                    Dispatcher dispatcher = dispatcher(monitor)) {
                monitor.start();
                new SessionHost(paths, shell, processes, dispatcher, journal)
                        .run(session, targets, new TestDiscovery(root, shell));
            }
            return;
        }
        journal.enter(Phase.LIST, "");
        if (job.goal() == Goal.LIST) {
            for (SelectedSuite suite : SelectedSuite.of(new TestDiscovery(root, shell).list(targets))) {
                suite.announce(journal);
            }
            return;
        }
        try (GpuMonitor monitor = new GpuMonitor(detector.monitored(), shell, processes, journal);
                Dispatcher dispatcher = dispatcher(monitor)) {
            new ParallelSuites(root, paths, shell, dispatcher, monitor, journal).run(targets);
        }
    }

    private Dispatcher dispatcher(GpuMonitor monitor) {
        return new Dispatcher(job.machine(), new JobSlots(job.machine(), slotGroup), monitor, processes, journal);
    }
}
