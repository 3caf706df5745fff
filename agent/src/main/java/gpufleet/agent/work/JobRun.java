package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.host.Host;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.host.Watchdog;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The order of a job's steps, and nothing else. */
final class JobRun {
    private final Job job;
    private final Path folder;
    private final Path root;
    private final Processes processes;
    private final Journal journal;
    private final Git git;
    private final Checkout checkout;

    JobRun(Job job, Path folder, Path root, Processes processes, Journal journal) {
        this.job = job;
        this.folder = folder;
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
        Source source = job.source();
        Path state = checkout.stateFolder(source != null);
        try (Scratch scratch = Scratch.create();
                Watchdog unused = processes.guard(scratch);
                CheckoutLock lock = new CheckoutLock(state, holder(scratch), processes, journal)) {
            lock.acquire();
            Shell shell = new Shell(job, folder, root, processes, scratch, journal.mask());
            Builder builder = new Builder(job, root, state, git, shell, journal);
            journal.enter(Phase.SYNC, "");
            String commit = source == null ? takeAsItStands(builder) : sync(source, builder, state);
            journal.add(new Event.CheckedOut(commit));
            shell.learnSecrets();
            shell.checkSetup();
            Probes probes = new Probes(job, shell, journal);
            Map<String, Hardware> usable = probes.usableBackends();
            if ((source == null || builder.build(commit, usable.keySet())) && job.goal() != Goal.BUILD) {
                new Lineup(job, suites(usable, state, shell), journal)
                        .run((suites, gate) -> test(suites, gate, shell, probes));
            }
        }
    }

    private Holders.Holder holder(Scratch scratch) {
        String name = String.valueOf(folder.getFileName());
        return new Holders.Holder(
                Json.FORMAT,
                name,
                name,
                Host.NAME,
                ProcessHandle.current().pid(),
                scratch.path().toString(),
                0);
    }

    private String sync(Source source, Builder builder, Path state) throws IOException {
        checkout.initialise(source.fork());
        builder.disownAnothersBuild();
        Checkout.State found = checkout.state();
        if (found.isExactly(source.commit())) {
            checkout.updateSubmodules(source);
        } else {
            new Fetcher(git, root, folder).obtain(source);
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

    private List<SuiteRun> suites(Map<String, Hardware> usable, Path state, Shell shell) {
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
        return suites;
    }

    private void test(List<SuiteRun> suites, Gate gate, Shell shell, Probes probes) throws IOException {
        try (Watch watch = new Watch(probes.gauged(), shell, processes, journal);
                Dispatcher dispatcher = new Dispatcher(job.machine(), watch, processes, journal)) {
            new Floor(dispatcher, watch, gate, folder.resolve(JobFiles.ENOUGH)).run(suites);
        }
    }
}
