package gpufleet.run;

import gpufleet.agent.protocol.Choice.Part;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Policy.NewTests;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.model.BadUsage;
import gpufleet.model.Lab;
import gpufleet.model.Plan;
import gpufleet.model.RunResult;
import gpufleet.model.ServerState;
import gpufleet.plan.Background;
import gpufleet.plan.Request;
import gpufleet.plan.Unfinished;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Looks up in earlier runs what the planning of a new one needs. */
public final class Recall {
    private Recall() {}

    /** @param failed whether the new run is to take only what the last did not pass */
    public static Background background(
            RunStore store, Lab lab, Request request, boolean failed, @Nullable List<String> changed)
            throws IOException {
        Map<String, List<String>> established = new HashMap<>();
        List<String> notes = new ArrayList<>();
        for (Suite suite : request.goal() == Goal.TEST ? lab.recipe().suites() : List.<Suite>of()) {
            NewTests rule = suite.policy().newTests();
            if (rule != null) {
                Optional<RunRecord> base = store.latest(
                        plan -> isWholeRunOf(rule.base(), plan),
                        run -> !names(run, suite).isEmpty());
                base.ifPresentOrElse(
                        run -> established.put(suite.name(), names(run, suite)),
                        () -> notes.add(suite.name() + ": no whole run of '" + rule.base()
                                + "' is recorded, so no test counts as new"));
            }
        }
        return new Background(store.past(), changed, failed ? unfinished(store) : null, established, notes);
    }

    private static boolean isWholeRunOf(String branch, Plan plan) {
        return plan.goal() == Goal.TEST
                && plan.pin() != null
                && plan.pin().asked().equals(branch)
                && plan.servers().stream()
                        .noneMatch(server -> server.job().choice().narrows());
    }

    private static List<String> names(RunRecord run, Suite suite) {
        return run.states().stream()
                .filter(server -> server.ended() && !server.cancelled())
                .flatMap(server -> server.suites().values().stream())
                .filter(state -> state.listed().suite().equals(suite.name()))
                .flatMap(state -> state.results("").stream())
                .map(Tested::name)
                .distinct()
                .toList();
    }

    private static Map<String, List<Part>> unfinished(RunStore store) throws IOException {
        RunRecord last = store.latest(plan -> plan.goal() == Goal.TEST, run -> true)
                .orElseThrow(() -> new BadUsage("--failed: no earlier run of tests is recorded"));
        RunResult result = last.result();
        if (result.running()) {
            throw new BadUsage(
                    "--failed: the run " + last.plan().run() + " has no result here yet; attach to it first");
        }
        Map<String, List<Part>> parts = new HashMap<>();
        for (ServerState server : last.states()) {
            parts.computeIfAbsent(server.name(), name -> Unfinished.of(server, result));
        }
        return parts;
    }
}
