package gpufleet.model;

import gpufleet.agent.protocol.Event.Built;
import gpufleet.agent.protocol.Event.Kept;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Status;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One server's part of a run, judged. */
public record ServerResult(
        String name,
        Status status,
        @Nullable String commit,
        double seconds,
        Map<Phase, Double> phases,
        List<Built> steps,
        List<Kept> artifacts,
        List<Cell> cells,
        List<Problem> problems,
        List<String> notices) {

    /**
     * One backend on the server.
     *
     * @param presence null if the job did not get as far as looking
     * @param doubtful whether something other than a test's outcome keeps it from being green
     */
    public record Cell(
            String backend, @Nullable Presence presence, String hardware, List<Tested> tests, boolean doubtful) {}

    /**
     * A reason, other than a test's outcome, why the run is not green.
     *
     * @param status null if it is about a suite, and the server itself is well
     * @param failure whether it makes the run red
     */
    public record Problem(
            @Nullable Status status,
            String message,
            boolean failure,
            @Nullable Log log) {}

    public static ServerResult of(ServerState state) {
        synchronized (state) {
            return new ServerJudge(state).result();
        }
    }

    /** Of its problems, and of the tests that failed, even if a retry then passed. */
    public List<Log> logsOfTrouble() {
        Stream<@Nullable Log> ofTests =
                tests().stream().filter(test -> test.outcome().trouble()).map(Tested::log);
        return Stream.concat(problems.stream().map(Problem::log), ofTests)
                .flatMap(Stream::ofNullable)
                .toList();
    }

    public List<Tested> tests() {
        return cells.stream().flatMap(cell -> cell.tests().stream()).toList();
    }
}
