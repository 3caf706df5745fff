package gpufleet.plan;

import gpufleet.agent.protocol.Choice.Part;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import gpufleet.model.ServerState;
import gpufleet.model.SuiteState;
import java.util.ArrayList;
import java.util.List;

/** What a server has to run again for {@code --failed}: all that kept its last run from being green. */
public final class Unfinished {
    private Unfinished() {}

    public static List<Part> of(ServerState server) {
        Job job = server.assignment().job();
        List<Part> parts = new ArrayList<>();
        for (Cell cell : ServerResult.of(server).cells()) {
            for (Suite suite : job.recipe().suitesOn(cell.backend())) {
                SuiteState state = server.suites().get(SuiteState.key(cell.backend(), suite.name()));
                List<Tested> results = state == null ? List.of() : state.results("");
                boolean unlisted = state == null
                        ? cell.presence() != Presence.ABSENT || cell.doubtful()
                        : state.listed().problem() != null
                                || (results.isEmpty() && state.listed().leftOut() == 0);
                if (unlisted || SuiteState.idle(results)) {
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
    private static Part part(Tested test) {
        boolean whole = test.name().equals(test.unit()) || test.name().equals(test.unit() + Unit.REST);
        return new Part(test.backend(), test.suite(), test.unit(), whole ? null : test.name());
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
