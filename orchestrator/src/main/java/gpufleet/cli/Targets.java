package gpufleet.cli;

import gpufleet.model.BadUsage;
import gpufleet.model.Lab;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.plan.Planner;
import gpufleet.plan.Request;
import gpufleet.report.PlanText;
import gpufleet.source.ForkRepository;
import gpufleet.store.RunStore;
import java.io.IOException;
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

    @Option(names = "--dry-run", description = "Show the plan, and contact no server.")
    boolean dryRun;

    /** Pins the commit and plans the run. For a dry run, it also shows the plan. */
    Plan plan(Workspace workspace, Request request, boolean noBuild) throws IOException {
        if (noBuild && ref != null) {
            throw new BadUsage("--no-build tests each checkout as it stands, so it cannot go with --ref");
        }
        Lab lab = workspace.lab();
        Planner planner = new Planner(lab, request);
        RunStore store = workspace.store();
        Pin pin = noBuild
                ? null
                : new ForkRepository(lab.fork(), lab.sshConfig(), store.mirror())
                        .pin(Objects.requireNonNullElse(ref, lab.branch()));
        Plan plan = planner.plan(RunStore.newId(), pin, store.past());
        if (dryRun) {
            PlanText.inFull(plan).forEach(workspace.out()::println);
        }
        return plan;
    }
}
