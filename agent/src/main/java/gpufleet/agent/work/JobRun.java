package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.host.Watchdog;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Status;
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
    private final Folders folders;
    private final Path root;
    private final Processes processes;
    private final Journal journal;
    private final Git git;
    private final Checkout checkout;

    JobRun(Job job, Folders folders, Path root, Processes processes, Journal journal) {
        this.job = job;
        this.folders = folders;
        this.root = root;
        this.processes = processes;
        this.journal = journal;
        this.git = new Git(
                root,
                processes,
                job.machine().setup(),
                job.source() == null ? "" : job.source().fork());
        this.checkout = new Checkout(root, git, journal, job.run());
    }

    void run() throws IOException {
        Path state = checkout.stateFolder(job.source() != null);
        try (Scratch scratch = Scratch.create();
                Watchdog unused = processes.guard(scratch)) {
            Shell shell = new Shell(job, folders.own(), root, processes, scratch, journal.mask());
            if (folders.isPart()) {
                runPart(state, shell);
            } else {
                runWhole(state, shell, scratch);
            }
        }
    }

    private void runWhole(Path state, Shell shell, Scratch scratch) throws IOException {
        Source source = job.source();
        Holders.Holder self = Holders.Holder.of(folders.name(), scratch, job.cluster() != null);
        try (CheckoutLock lock = new CheckoutLock(state, self, processes, journal, new Slurm(job, root, processes))) {
            lock.acquire();
            Builder builder = new Builder(job, root, state, git, shell, journal);
            journal.enter(Phase.SYNC, "");
            String commit = source == null ? takeAsItStands(builder) : sync(source, builder, state);
            journal.add(new Event.CheckedOut(commit));
            if (job.cluster() != null) {
                submit(commit, builder, lock);
                return;
            }
            Probes probes = setUp(shell);
            Map<String, Hardware> usable = probes.usableBackends();
            if ((source == null || builder.build(commit, usable.keySet())) && job.goal() != Goal.BUILD) {
                test(usable, state, shell, probes);
            }
        }
    }

    /** A build that is up to date costs no place in the queue. */
    private void submit(String commit, Builder builder, CheckoutLock lock) throws IOException {
        boolean due = job.source() != null && builder.isDue(commit, allBackends());
        if (!due && (job.source() == null || builder.build(commit, allBackends()))) {
            Reservation.sayReady(folders.job(), commit);
        }
        lock.reserve(folders.job().resolve(JobFiles.HOLD));
        processes.checkNotStopped();
        journal.add(new Submission(job, folders, new Slurm(job, root, new Processes(folders.name()))).submit(due));
        processes.checkNotStopped();
    }

    private void runPart(Path state, Shell shell) throws IOException {
        try (Reservation reservation = new Reservation(folders.job(), processes, journal)) {
            Source source = job.source();
            String commit =
                    reservation.await(job.goal() == Goal.BUILD && source != null ? source.commit() : null, checkout);
            journal.add(new Event.CheckedOut(commit));
            Probes probes = setUp(shell);
            if (job.goal() != Goal.BUILD) {
                test(probes.usableBackends(), state, shell, probes);
            } else if (new Builder(job, root, state, git, shell, journal).build(commit, allBackends())) {
                Reservation.sayReady(folders.job(), commit);
            }
        }
    }

    /** A cluster builds for all of them: the node that builds need not have their hardware. */
    private Set<String> allBackends() {
        return job.recipe().backends().stream().map(Backend::name).collect(Collectors.toSet());
    }

    private Probes setUp(Shell shell) throws IOException {
        shell.learnSecrets();
        shell.checkSetup();
        return new Probes(job, shell, journal);
    }

    private String sync(Source source, Builder builder, Path state) throws IOException {
        checkout.initialise(source.fork());
        builder.disownAnothersBuild();
        Checkout.State found = checkout.state();
        if (found.isExactly(source.commit())) {
            checkout.updateSubmodules(source);
        } else {
            new Fetcher(git, root, folders.job()).obtain(source);
            builder.beforeLeaving(found);
            checkout.moveTo(source, found, state);
        }
        checkout.bringLargeFiles(source, state);
        return source.commit();
    }

    private String takeAsItStands(Builder builder) throws IOException {
        Checkout.State found = checkout.state();
        if (found.commit() == null) {
            throw new CannotGoOn(Status.NOT_BUILT, "nothing is checked out at " + root + "; run build-remote first");
        }
        if (found.edited()) {
            journal.notice(root + " has uncommitted edits, which are tested with the commit");
        }
        builder.inspect(found);
        return found.commit();
    }

    private void test(Map<String, Hardware> usable, Path state, Shell shell, Probes probes) throws IOException {
        List<SuiteRun> suites = new ArrayList<>();
        for (Backend backend : job.recipe().backends()) {
            Hardware hardware = usable.get(backend.name());
            for (Suite suite : job.recipe().suitesOn(backend.name())) {
                if (hardware != null) {
                    suites.add(new SuiteRun(
                            new SuiteRun.Site(job, root, state, shell, journal), suite, backend, hardware));
                }
            }
        }
        new Lineup(job, suites, journal).run((listed, gate) -> {
            try (Watch watch = new Watch(probes.gauged(), shell, processes, journal);
                    Dispatcher dispatcher = new Dispatcher(job.machine(), watch, processes, journal)) {
                new Floor(dispatcher, watch, gate, folders.job().resolve(JobFiles.ENOUGH)).run(listed);
            }
        });
    }
}
