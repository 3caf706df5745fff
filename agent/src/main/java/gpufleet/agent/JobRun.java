package gpufleet.agent;

import gpufleet.agent.build.IncrementalBuild;
import gpufleet.agent.checkout.Checkout;
import gpufleet.agent.checkout.CheckoutLock;
import gpufleet.agent.checkout.CommitFetcher;
import gpufleet.agent.checkout.Git;
import gpufleet.agent.checkout.LockOwnerFiles;
import gpufleet.agent.checkout.SlurmCheckoutLock;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.execution.ParallelSuites;
import gpufleet.agent.execution.TestPipeline;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.host.OrphanReaper;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.Journal;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.monitor.GpuMonitor;
import gpufleet.agent.monitor.HardwareDetector;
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
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** The order of a job's steps, and nothing else. */
final class JobRun {
    private final Job job;
    private final JobPaths paths;
    private final Path root;
    private final ProcessSupervisor processes;
    private final Journal journal;
    private final Git git;
    private final Checkout checkout;

    JobRun(Job job, JobPaths paths, Path root, ProcessSupervisor processes, Journal journal) {
        this.job = job;
        this.paths = paths;
        this.root = root;
        this.processes = processes;
        this.journal = journal;
        hideSetUp(processes);
        this.git = new Git(
                root,
                processes,
                job.machine().setup(),
                job.source() == null ? "" : job.source().fork());
        this.checkout = new Checkout(root, git, journal, job.run());
    }

    void run() throws IOException {
        Path state = checkout.stateFolder(job.source() != null);
        try (TempDirectory tempDir = TempDirectory.create();
                OrphanReaper unused = processes.startReaper(tempDir);
                RecipeShell shell = new RecipeShell(job, paths.own(), root, processes, tempDir, journal.masker())) {
            if (paths.isSlurmTask()) {
                runSlurmTask(state, shell);
            } else {
                runWithLock(state, shell, tempDir);
            }
        }
    }

    private void runWithLock(Path state, RecipeShell shell, TempDirectory tempDir) throws IOException {
        Source source = job.source();
        LockOwnerFiles.Owner self = LockOwnerFiles.Owner.of(paths.name(), tempDir, job.slurm() != null);
        try (CheckoutLock lock =
                new CheckoutLock(state, self, processes, journal, new SlurmCommands(job, root, processes))) {
            lock.acquire();
            IncrementalBuild build = new IncrementalBuild(job, root, state, git, shell, journal);
            journal.enter(Phase.SYNC, "");
            String commit = source == null ? useCurrentCheckout(build) : sync(source, build, state);
            journal.add(new JournalEvent.CheckedOut(commit));
            if (job.slurm() != null) {
                submit(commit, build, lock);
                return;
            }
            HardwareDetector detector = setUp(shell);
            Map<String, GpuInventory> usable = detector.usableBackends();
            if (source == null && build.runInPlace(commit, usable.keySet()) && job.goal() != Goal.BUILD) {
                test(usable, state, shell, detector);
            } else if (source != null && build.run(commit, usable.keySet()) && job.goal() != Goal.BUILD) {
                if (job.goal() == Goal.SESSION) {
                    // What a person makes there is their own, and no later run removes it.
                    test(usable, state, shell, detector);
                } else {
                    build.trackTests(() -> test(usable, state, shell, detector));
                }
            }
        }
    }

    /** A build that is up to date costs no place in the queue. */
    private void submit(String commit, IncrementalBuild build, CheckoutLock lock) throws IOException {
        boolean needsBuild = job.source() != null && build.isNeeded(commit, allBackends());
        if (!needsBuild && (job.source() == null || build.runDueSteps(commit, allBackends()))) {
            SlurmCheckoutLock.markBuilt(paths.job(), commit);
        }
        lock.reserve(paths.job().resolve(JobFiles.LOCK_LINK));
        processes.checkNotStopped();
        journal.add(new SlurmSubmitter(
                        job, paths, new SlurmCommands(job, root, hideSetUp(new ProcessSupervisor(paths.name()))))
                .submit(needsBuild));
        processes.checkNotStopped();
    }

    private void runSlurmTask(Path state, RecipeShell shell) throws IOException {
        try (SlurmCheckoutLock lock = new SlurmCheckoutLock(paths.job(), processes, journal)) {
            Source source = job.source();
            String commit = lock.await(job.goal() == Goal.BUILD && source != null ? source.commit() : null, checkout);
            journal.add(new JournalEvent.CheckedOut(commit));
            HardwareDetector detector = setUp(shell);
            if (job.goal() != Goal.BUILD) {
                test(detector.usableBackends(), state, shell, detector);
            } else if (new IncrementalBuild(job, root, state, git, shell, journal).run(commit, allBackends())) {
                SlurmCheckoutLock.markBuilt(paths.job(), commit);
            }
        }
    }

    private ProcessSupervisor hideSetUp(ProcessSupervisor supervisor) {
        supervisor.hide(job.machine().setup());
        supervisor.hide(job.recipe().setup());
        return supervisor;
    }

    /** A cluster builds for all of them: the node that builds need not have their hardware. */
    private Set<String> allBackends() {
        return job.recipe().backends().stream().map(Backend::name).collect(Collectors.toSet());
    }

    private HardwareDetector setUp(RecipeShell shell) throws IOException {
        shell.collectSecrets();
        shell.checkSetup();
        return new HardwareDetector(job, shell, journal);
    }

    private String sync(Source source, IncrementalBuild build, Path state) throws IOException {
        checkout.initialise(source.fork());
        build.invalidateIfBuiltElsewhere();
        checkout.undoInterruptedCheckout(state);
        Checkout.State found = checkout.state();
        if (found.isExactly(source.commit())) {
            checkout.updateSubmodules(source);
        } else {
            new CommitFetcher(git, root, paths.job()).fetch(source);
            build.invalidateEditedSteps(found);
            checkout.checkOut(source, found, state);
        }
        checkout.fetchLfsFiles(source, state);
        build.removeStaleFiles(source.commit());
        return source.commit();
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

    private void test(Map<String, GpuInventory> usable, Path state, RecipeShell shell, HardwareDetector detector)
            throws IOException {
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
                    Dispatcher dispatcher = new Dispatcher(job.machine(), monitor, processes, journal)) {
                new SessionHost(paths, shell, processes, dispatcher, journal)
                        .run(session, targets, new TestDiscovery(root, state, shell));
            }
            return;
        }
        TestPipeline.Tester tester = (suites, presumed, barrier) -> {
            try (GpuMonitor monitor = new GpuMonitor(detector.monitored(), shell, processes, journal);
                    Dispatcher dispatcher = new Dispatcher(job.machine(), monitor, processes, journal)) {
                new ParallelSuites(root, paths, shell, dispatcher, monitor, barrier, journal).run(suites, presumed);
            }
        };
        new TestPipeline(job.goal(), new TestDiscovery(root, state, shell), journal, tester).run(targets);
    }
}
