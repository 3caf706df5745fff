package gpufleet.plan;

import gpufleet.agent.protocol.Choice.Part;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import gpufleet.model.ServerState;
import gpufleet.model.SuiteState;
import java.util.ArrayList;
import java.util.List;

/** What a server has to run again for {@code --failed}: all that kept its last run from being green. */
public final class Unfinished {
    private Unfinished() {}

    public static List<Part> of(ServerState server, RunResult run) {
        ServerResult judged = run.servers().stream()
                .filter(each -> each.name().equals(server.name()))
                .findFirst()
                .orElseThrow();
        // In a pool a member may well have listed nothing, or passed nothing.
        boolean vouchedFor = server.assignment().group() != null
                && judged.problems().isEmpty()
                && run.doubts().isEmpty();
        Job job = server.job();
        List<Part> parts = new ArrayList<>();
        for (Cell cell : judged.cells()) {
            for (Suite suite : job.recipe().suitesOn(cell.backend())) {
                SuiteState state = server.suites().get(Job.key(cell.backend(), suite.name()));
                List<Tested> results = cell.tests().stream()
                        .filter(test -> test.suite().equals(suite.name()))
                        .toList();
                boolean unlisted = state == null
                        ? cell.presence() != Presence.ABSENT || cell.doubtful()
                        : state.listed().problem() != null
                                || (results.isEmpty() && state.listed().leftOut() == 0);
                if (!vouchedFor && (unlisted || SuiteState.idle(results))) {
                    parts.addAll(askedLastTime(job, cell.backend(), suite.name()));
                }
                results.stream()
                        .filter(test -> suite.policy().failOnFlaky()
                                ? test.outcome().trouble()
                                : !test.outcome().harmless())
                        .forEach(test -> parts.add(part(test)));
            }
        }
        return parts;
    }

    /** What went wrong round a unit's tests, and not in one of them, needs the whole unit again. */
    public static Part part(Tested test) {

        return new Part(test.backend(), test.suite(), test.unit(), test.standsForUnit() ? null : test.name());
    }

    private static List<Part> askedLastTime(Job job, String backend, String suite) {
        List<Part> only = job.choice().only();
        return only == null
                ? List.of(new Part(backend, suite, null, null))
                : only.stream()
                        .filter(part ->
                                part.backend().equals(backend) && part.suite().equals(suite))
                        .toList();
    }
}
