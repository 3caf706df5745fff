package gpufleet.app;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.fail;

import gpufleet.agent.util.Tasks;
import gpufleet.analysis.RunReport;
import gpufleet.follow.ProgressListener;
import gpufleet.model.Commit;
import gpufleet.plan.RunOptions;
import gpufleet.plan.RunRequest;
import gpufleet.report.RerunCommand;
import gpufleet.store.TimingStore;
import gpufleet.support.Sandbox;
import gpufleet.verdict.Verdict;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The application without its command line, as a service would call it. */
class WorkspaceTest {
    private static final RunRequest ALL = RunRequest.ofTests(List.of(), List.of(), List.of(), RunOptions.DEFAULT);
    private static final RunSession.Display NONE = session -> ProgressListener.SILENT;

    @RegisterExtension
    final Sandbox box = Sandbox.inProcess();

    @Test
    void severalRunsOfOneStoreGoAtOnceAndCancellingOneLeavesTheOthers() throws Exception {
        box.checks("", "t", "touch $MARKS/$GPUFLEET_SERVER; " + Sandbox.waitFor("go"));
        box.conf("SERVERS=a b");
        try (Workspace one = workspace();
                Workspace other = workspace();
                Workspace watcher = workspace()) {
            RunSession kept = one.create(on("a"), RunSource.at(null));
            RunSession cancelled = other.create(on("b"), RunSource.at(null));
            Future<RunReport> first = Tasks.submit(() -> kept.finish(NONE));
            Future<RunReport> second = Tasks.submit(() -> cancelled.finish(NONE));
            Sandbox.until(() -> Files.exists(box.mark("a")) && Files.exists(box.mark("b")));
            Future<RunReport> attached =
                    Tasks.submit(() -> watcher.open(kept.record().plan().run()).finish(NONE));

            assertThat(other.cancellation().cancel()).isTrue();
            assertThat(second.get().result().verdict()).isEqualTo(Verdict.CANCELLED);
            Files.createFile(box.mark("go"));
            assertThat(List.of(first.get(), attached.get()))
                    .allMatch(report -> report.result().verdict() == Verdict.GREEN);
        }
    }

    @Test
    void anUpdateOfTheTimingsThatAnotherControllerOverwroteIsMadeAgain() throws Exception {
        box.checks("", "t", "true");
        box.conf("SERVERS=a b");
        Path file = box.confDir.resolve(".gpufleet/past.json");
        try (Workspace workspace = workspace()) {
            workspace.create(on("a"), RunSource.at(null)).finish(NONE);
            String withoutB = Files.readString(file);
            workspace.create(on("b"), RunSource.at(null)).finish(NONE);
            Files.writeString(file, withoutB);
            assertThat(new TimingStore(workspace.store()).read(null).suiteTimings())
                    .containsOnlyKeys("a", "b");
        }
    }

    @Test
    void attachingToAnOldRunDoesNotBringItsTimingsBack() throws Exception {
        box.checks("", "t", "true");
        try (Workspace workspace = workspace()) {
            String old = workspace
                    .create(ALL, RunSource.at(null))
                    .finish(NONE)
                    .result()
                    .plan()
                    .run();
            box.checks("", "u", "true");
            workspace.create(ALL, RunSource.at(null)).finish(NONE);
            workspace.open(old).finish(NONE);
            assertThat(new TimingStore(workspace.store())
                            .read(null)
                            .of("local")
                            .suites()
                            .get("cpu/checks")
                            .tests())
                    .isEqualTo(2);
        }
    }

    @Test
    void aBisectionReturnsItsCulprit() throws Exception {
        box.checks("", "t", "test ! -e broken");
        String good = box.fork.head();
        String culprit = box.fork.write("broken", "").commit();
        box.fork.commit();
        try (Workspace workspace = workspace()) {
            BisectSession.Result found =
                    new BisectSession(workspace, "t", good, null, null, List.of(), null, 1).run(NONE, line -> {});
            assertThat(found.culprit().suspects()).map(Commit::id).containsExactly(culprit);
        }
    }

    private Workspace workspace() {
        return new Workspace(
                box.confDir.resolve("remoteTesting.conf"),
                new RerunCommand(List.of("gpufleet"), List.of()),
                warning -> fail(warning),
                box.transport());
    }

    private static RunRequest on(String server) {
        return RunRequest.ofTests(List.of(server), List.of(), List.of(), RunOptions.DEFAULT);
    }
}
