package gpufleet.model;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Built;
import gpufleet.agent.protocol.Event.Kept;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One server's part of a run, judged. */
public record ServerResult(
        String name,
        @Nullable String pool,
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
            String backend,
            @Nullable Presence presence,
            String hardware,
            List<Card> cards,
            @Nullable String toolkit,
            List<Tested> tests,
            boolean doubtful) {
        /** Those that the test ran on or, where it could not be confined to some, all. */
        public List<Card> cardsOf(Tested test) {
            List<String> used = test.usage() == null ? List.of() : test.usage().cards();
            return cards.stream()
                    .filter(card -> used.isEmpty() || used.contains(card.uuid()))
                    .toList();
        }

        Cell with(List<Tested> others, boolean doubt) {
            return new Cell(backend, presence, hardware, cards, toolkit, others, doubt);
        }
    }

    /**
     * A reason, other than a test's outcome, why the run is not green.
     *
     * @param status null if it is about a suite, and the server itself is well
     * @param failure whether it makes the run red
     * @param onlyAGap whether it is mended once another server has run the tests that it kept from running
     */
    public record Problem(
            @Nullable Status status,
            String message,
            boolean failure,
            @Nullable Log log,
            boolean onlyAGap) {}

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

    /** Its name or, in a pool, the pool's. No server's name holds a space. */
    public String place() {
        return pool == null ? name : "pool " + pool;
    }

    public List<Tested> tests() {
        return cells.stream().flatMap(cell -> cell.tests().stream()).toList();
    }

    ServerResult keeping(Predicate<Tested> kept) {
        List<Cell> fewer = cells.stream()
                .map(cell -> cell.with(cell.tests().stream().filter(kept).toList(), cell.doubtful()))
                .toList();
        return new ServerResult(
                name, pool, status, commit, seconds, phases, steps, artifacts, fewer, problems, notices);
    }

    /** Its status still says what went wrong. */
    ServerResult excused(String why) {
        List<String> notes = new ArrayList<>(notices);
        problems.stream().filter(Problem::onlyAGap).forEach(problem -> notes.add(problem.message()));
        notes.add(why);
        List<Problem> left =
                problems.stream().filter(problem -> !problem.onlyAGap()).toList();
        return new ServerResult(name, pool, status, commit, seconds, phases, steps, artifacts, cells, left, notes);
    }

    /** With the same server's second job. */
    ServerResult plus(ServerResult second) {
        List<Cell> joined = new ArrayList<>(cells);
        for (Cell more : second.cells) {
            joined.replaceAll(cell -> cell.backend().equals(more.backend())
                    ? cell.with(both(cell.tests(), more.tests()), cell.doubtful() || more.doubtful())
                    : cell);
        }
        List<Problem> all = new ArrayList<>(both(problems, second.problems));
        if (second.commit != null && !second.commit.equals(commit)) {
            all.add(new Problem(Status.SYNC_FAILED, "its checkout moved between its two jobs", false, null, false));
        }
        Map<Phase, Double> times = new TreeMap<>(phases);
        second.phases.forEach((phase, time) -> times.merge(phase, time, Double::sum));
        return new ServerResult(
                name,
                pool,
                second.status == Status.OK ? status : second.status,
                commit,
                seconds + second.seconds,
                times,
                steps,
                both(artifacts, second.artifacts),
                joined,
                all,
                both(notices, second.notices).stream().distinct().toList());
    }

    private static <T> List<T> both(List<T> first, List<T> second) {
        return Stream.concat(first.stream(), second.stream()).toList();
    }
}
