package gpufleet.cli;

import gpufleet.model.BadUsage;
import gpufleet.model.Lab;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.plan.Planner;
import gpufleet.plan.Request;
import gpufleet.report.PlanText;
import gpufleet.run.Recall;
import gpufleet.source.ForkRepository;
import gpufleet.source.Worktree;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options of every command that starts jobs: where, and at which commit. */
final class Targets {
    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    List<String> servers = new ArrayList<>();

    @Option(names = "--backend", split = ",", paramLabel = "NAME", description = "Only these backends.")
    List<String> backends = new ArrayList<>();

    @Option(names = "--ref", paramLabel = "REF", description = "A branch, tag or commit, in place of BRANCH.")
    private @Nullable String ref;

    @Option(
            names = "--worktree",
            arity = "0..1",
            paramLabel = "DIR",
            description = "Test the working tree here, or at DIR, with its edits and untracked files.")
    private @Nullable String worktree;

    @Option(names = "--dry-run", description = "Show the plan, and contact no server.")
    boolean dryRun;

    /** @param ref null for BRANCH */
    static Targets at(@Nullable String ref) {
        Targets targets = new Targets();
        targets.ref = ref;
        return targets;
    }

    /** Pins the commit and plans the run. For a dry run, it also shows the plan. */
    Plan plan(Workspace workspace, Request request, TestChoice choice) throws IOException {
        if (choice.noBuild && (ref != null || choice.changedSince != null)) {
            throw new BadUsage(
                    "--no-build tests each checkout as it stands, so it cannot go with --ref or --changed-since");
        }
        if (worktree != null && (ref != null || choice.noBuild)) {
            throw new BadUsage("--worktree says what to test, so it cannot go with --ref or --no-build");
        }
        Lab lab = workspace.lab();
        Planner planner = new Planner(lab, request);
        if (!dryRun && !choice.failed) {
            workspace.dialer().dialAhead(planner.addresses());
        }
        RunStore store = workspace.store();
        ForkRepository fork = workspace.fork();
        Pin pin = choice.noBuild ? null : pin(lab, fork);
        List<String> changed =
                pin == null || choice.changedSince == null ? null : fork.changedSince(choice.changedSince, pin);
        Plan plan = planner.plan(RunStore.newId(), pin, Recall.background(store, lab, request, choice.failed, changed));
        if (dryRun) {
            PlanText.inFull(plan).forEach(workspace.out()::println);
        }
        return plan;
    }

    private Pin pin(Lab lab, ForkRepository fork) throws IOException {
        if (worktree == null) {
            return fork.pin(Objects.requireNonNullElse(ref, lab.branch()));
        }
        return Worktree.snapshot(worktree.isEmpty() ? null : Path.of(worktree), lab.fork(), lab.file());
    }
}
