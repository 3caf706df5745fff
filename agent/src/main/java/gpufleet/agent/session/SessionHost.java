package gpufleet.agent.session;

import gpufleet.agent.artifacts.ArtifactCollector;
import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.host.Host;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.JobPaths;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.process.CudaCheck;
import gpufleet.agent.process.SanitizerCommand;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.protocol.Session;
import gpufleet.agent.protocol.SuitePolicy;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.SliceContents;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.schedule.Purpose;
import gpufleet.agent.schedule.Slice;
import gpufleet.agent.schedule.SliceQueue;
import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * Leases GPUs for a session, writes the script that starts it, and keeps the lease until the controller is done or
 * gone.
 */
public record SessionHost(
        JobPaths paths, RecipeShell shell, ProcessSupervisor processes, Dispatcher dispatcher, EventSink journal) {
    private static final Duration POLL = Duration.ofMillis(50);

    /** A fallback: the script that relays the controller's heartbeats ends the session sooner, unless it was killed. */
    private static final Duration MAX_SILENCE = Duration.ofSeconds(60);

    private static final int NAMES_SHOWN = 8;

    private interface Script {
        /** Returns the bash that runs the session. */
        String write(Lease lease, TempDirectory tmp) throws IOException;
    }

    /** @param targets the job's suites on the backends that the server has */
    public void run(Session session, List<SuiteTarget> targets, TestDiscovery discovery) throws IOException {
        SuiteTarget first = targets.stream()
                .min(Comparator.comparing(target -> target.inventory().devices().isEmpty()))
                .orElseThrow(() ->
                        new JobAbortedException(JobStatus.GPU_FAULT, "it has the hardware of none of the backends"));
        List<SuiteTarget> ofBackend = targets.stream()
                .filter(target -> target.backend().name().equals(first.backend().name()))
                .toList();
        if (session.kind() == Session.Kind.TEST) {
            debug(session, ofBackend, discovery);
            return;
        }
        // A suite's variables apply only if it is the backend's only suite, since suites can disagree.
        Suite suite = new Suite(
                "session",
                RunnerKind.COMMAND,
                ".",
                Map.of(),
                List.of(),
                ofBackend.size() == 1 ? first.suite().env() : Map.of(),
                0,
                SuitePolicy.NONE,
                session.gpus(),
                0,
                0,
                first.suite().packing());
        SuiteTarget target = new SuiteTarget(first.job(), suite, first.backend(), first.inventory());
        hold(
                session,
                target,
                target.usualRequest(),
                (lease, tmp) -> session.kind() == Session.Kind.SHELL
                        ? shell(target, lease, tmp)
                        : script(target, "exec -- " + Bash.join(session.command()), Map.of(), lease, tmp));
    }

    /** The user's own start-up file comes first, so that it cannot undo the set-up or the choice of GPUs. */
    private String shell(SuiteTarget target, Lease lease, TempDirectory tmp) throws IOException {
        if (shell.isIsolated()) {
            // The start-up file is the server's, and means nothing in an image or a sandbox.
            return script(
                    target,
                    "export PS1='(gpufleet $GPUFLEET_SERVER) \\w\\$ '; exec bash --norc -i",
                    Map.of(),
                    lease,
                    tmp);
        }
        String prompt = "set +eu +o pipefail; PS1=\"(gpufleet \\$GPUFLEET_SERVER) $PS1\"\n";
        Path startUp = Files.writeString(
                tmp.path().resolve("gpufleet-bashrc"),
                "[ -r ~/.bashrc ] && . ~/.bashrc\n" + script(target, prompt, Map.of(), lease, tmp));
        return "exec bash --rcfile " + Bash.quote(startUp.toString()) + " -i\n";
    }

    private void debug(Session session, List<SuiteTarget> targets, TestDiscovery discovery) throws IOException {
        journal.enter(JournalEvent.Phase.LIST, "");
        List<ListedSuite> listed = new ArrayList<>();
        for (SuiteTarget target : targets) {
            ListedSuite suite = discovery.list(target);
            if (suite.problem() != null) {
                throw new JobAbortedException(
                        JobStatus.START_FAILED, target.key() + ": " + suite.problem(), suite.log());
            }
            listed.add(suite);
        }
        SelectedSuite chosen = theOneTest(
                SelectedSuite.of(listed), targets.get(0).job().filter().tests().get(0));
        SuiteTarget target = chosen.listed().target();
        Slice slice = chosen.slices().get(0);
        Map<String, String> env = Map.of(
                "GPUFLEET_TEST",
                slice.contents().name(),
                "GPUFLEET_ATTEMPT",
                "1",
                "GPUFLEET_WORKER",
                "0",
                "GPUFLEET_WORKERS",
                "1");
        hold(
                session,
                target,
                slice.request().withMemory(0),
                (lease, tmp) -> script(
                        target,
                        new CudaCheck(shell).script(target, tmp.path())
                                + SanitizerCommand.interactive(
                                        chosen.listed()
                                                .runner()
                                                .debugCommand(
                                                        slice.contents(),
                                                        tmp.path(),
                                                        Device.numbers(devices(target, lease))),
                                        target,
                                        tmp.path()),
                        env,
                        lease,
                        tmp));
    }

    /** The single test that the user asked for. Dynamic units are searched only if no listed test matches. */
    private static SelectedSuite theOneTest(List<SelectedSuite> suites, String asked) throws JobAbortedException {
        List<SelectedSuite> withTests =
                suites.stream().filter(suite -> !suite.slices().isEmpty()).toList();
        List<SelectedSuite> listing = withTests.stream()
                .filter(suite -> !suite.event().units().isEmpty())
                .toList();
        List<SelectedSuite> found = listing.isEmpty() ? withTests : listing;
        List<String> names = found.stream()
                .flatMap(suite -> suite.slices().stream())
                .flatMap(slice -> slice.contents().names().stream())
                .toList();
        if (names.size() != 1) {
            throw new JobAbortedException(
                    JobStatus.START_FAILED,
                    names.isEmpty()
                            ? "no test that can run matches '" + asked + "'; 'gpufleet list' shows their names"
                            : "'" + asked + "' could be any of " + names.size() + ", so name one: "
                                    + String.join(", ", names.subList(0, Math.min(names.size(), NAMES_SHOWN))));
        }
        return found.get(0);
    }

    private String script(SuiteTarget target, String command, Map<String, String> more, Lease lease, TempDirectory tmp)
            throws IOException {
        Map<String, String> env = target.env();
        env.putAll(more);
        env.putAll(Vendor.containerVariables(devices(target, lease)));
        // The session starts from a separate ssh login, so pass on the PATH and secrets that the agent was given.
        Stream.concat(Stream.of("PATH"), target.job().machine().secrets().stream())
                .filter(name -> System.getenv(name) != null && !shell.isUntrusted())
                .forEach(name -> env.putIfAbsent(name, System.getenv(name)));
        return shell.standalone(
                new RecipeShell.Task(
                        command, target.suite().dir(), env, target.confineTo(devices(target, lease)), Duration.ZERO),
                tmp);
    }

    /** A session that leases no GPU is still restricted to those that we may use. */
    private static List<Device> devices(SuiteTarget target, Lease lease) {
        return lease.devices().isEmpty() ? target.inventory().devices() : lease.devices();
    }

    private void hold(Session session, SuiteTarget target, ResourceRequest request, Script script) throws IOException {
        if (target.inventory().slots(request, 1) == 0) {
            throw new JobAbortedException(
                    JobStatus.GPU_FAULT,
                    "it has fewer GPUs than were asked for: "
                            + target.inventory().detail());
        }
        SliceQueue queue = new SliceQueue(target.key(), target.suite(), target.inventory());
        SliceContents contents = SliceContents.of(TestUnit.single("session"));
        dispatcher.add(queue, List.of(Slice.of("session", contents, request, Slice.Cutting.NONE, Purpose.FIRST)));
        dispatcher.run(queue, slice -> {
            Lease lease = slice.lease();
            // The script may hold secrets, so it is in the job's private temporary folder.
            try (TempDirectory tmp = shell.newTempDir()) {
                Path file = Files.writeString(
                        tmp.path().resolve("gpufleet-session"), processes.adopt() + script.write(lease, tmp));
                ArtifactCollector fetched = new ArtifactCollector(
                        target, Objects.requireNonNullElse(session.fetch(), List.of()), shell, journal);
                fetched.watch();
                try {
                    journal.add(new JournalEvent.Ready(
                            target.backend().name(),
                            file.toString(),
                            lease.gpus(),
                            Host.NODE == null ? null : System.getenv("SLURM_JOB_ID"),
                            Host.NODE));
                    awaitEnd();
                } finally {
                    processes.killLeftovers();
                }
                fetched.collect(1, false);
            }
            return Dispatcher.SliceResult.NOTHING;
        });
    }

    private void awaitEnd() throws IOException {
        Path signs = paths.job().resolve(JobFiles.SESSION);
        String last = "";
        long changedAt = System.nanoTime();
        while (!last.contains("over") && System.nanoTime() - changedAt < MAX_SILENCE.toNanos()) {
            processes.checkNotStopped();
            LockSupport.parkNanos(POLL.toNanos());
            String now = Files.exists(signs) ? Files.readString(signs) : "";
            changedAt = now.equals(last) ? changedAt : System.nanoTime();
            last = now;
        }
    }
}
