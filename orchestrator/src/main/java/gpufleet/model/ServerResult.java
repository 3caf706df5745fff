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
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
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

        /** The hardware is that of the job that found the best. */
        static Cell merged(List<Cell> cells) {
            Cell best = Collections.min(
                    cells, Comparator.comparing(Cell::presence, Comparator.nullsLast(Comparator.naturalOrder())));
            String hardware = cells.stream()
                    .filter(cell -> cell.presence == best.presence)
                    .map(Cell::hardware)
                    .distinct()
                    .sorted()
                    .collect(Collectors.joining("; "));
            return new Cell(
                    best.backend,
                    best.presence,
                    hardware,
                    all(cells, Cell::cards).distinct().toList(),
                    best.toolkit,
                    all(cells, Cell::tests).toList(),
                    cells.stream().anyMatch(Cell::doubtful));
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

    ServerResult with(Status other) {
        return new ServerResult(name, pool, other, commit, seconds, phases, steps, artifacts, cells, problems, notices);
    }

    /** With the same server's second job. */
    ServerResult plus(ServerResult second) {
        return merged(List.of(this, second), seconds + second.seconds)
                .with(second.status == Status.OK ? status : second.status);
    }

    /** Several jobs of one server as one. Its status is that of a problem that is left. */
    static ServerResult merged(List<ServerResult> jobs, double seconds) {
        List<String> commits = jobs.stream()
                .flatMap(job -> Stream.ofNullable(job.commit))
                .distinct()
                .toList();
        List<Problem> problems =
                new ArrayList<>(all(jobs, ServerResult::problems).distinct().toList());
        if (commits.size() > 1) {
            problems.add(new Problem(Status.SYNC_FAILED, "its checkout moved between its jobs", false, null, false));
        }
        List<Status> statuses = problems.stream()
                .flatMap(problem -> Stream.ofNullable(problem.status()))
                .toList();
        Status status = Stream.concat(
                        Stream.of(Status.RUNNING, Status.BUILD_FAILED).filter(statuses::contains), statuses.stream())
                .findFirst()
                .orElse(Status.OK);
        Map<Phase, Double> phases = new TreeMap<>();
        jobs.forEach(job -> job.phases.forEach((phase, time) -> phases.merge(phase, time, Double::sum)));
        List<Cell> cells = all(jobs, ServerResult::cells)
                .collect(Collectors.groupingBy(Cell::backend, LinkedHashMap::new, Collectors.toList()))
                .values()
                .stream()
                .map(Cell::merged)
                .toList();
        ServerResult first = jobs.get(0);
        return new ServerResult(
                first.name,
                first.pool,
                status,
                commits.isEmpty() ? null : commits.get(0),
                seconds,
                phases,
                all(jobs, ServerResult::steps).distinct().toList(),
                all(jobs, ServerResult::artifacts).toList(),
                cells,
                problems,
                all(jobs, ServerResult::notices).distinct().toList());
    }

    private static <T, U> Stream<U> all(List<T> owners, Function<T, List<U>> items) {
        return owners.stream().map(items).flatMap(List::stream);
    }
}
