package gpufleet.model;

import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.model.ServerResult.Cell;
import gpufleet.model.ServerResult.Problem;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * A run, judged: a pure function of its plan and its servers' states. Every report is made from this.
 *
 * @param commit null if the servers were tested as they stood, and had none in common
 * @param doubts reasons against green that belong to no one server
 */
public record RunResult(
        Plan plan, Verdict verdict, @Nullable String commit, List<ServerResult> servers, List<String> doubts) {

    public static RunResult of(Plan plan, List<ServerState> states) {
        List<String> doubts = new ArrayList<>();
        Map<String, ServerResult> pooled = new HashMap<>();
        for (Pool pool : Pool.among(states)) {
            PoolJudge judge = new PoolJudge(pool);
            List<ServerResult> members = judge.results();
            members.forEach(member -> pooled.put(member.name(), member));
            doubts.addAll(judge.doubts(members));
        }
        Wave.among(states).forEach((name, waves) -> {
            ClusterJudge judge = new ClusterJudge(waves);
            pooled.put(name, judge.result());
            doubts.addAll(judge.doubts());
        });
        Set<String> named = new HashSet<>();
        List<ServerResult> servers = states.stream()
                .filter(state -> named.add(state.name()))
                .map(state -> Objects.requireNonNullElseGet(pooled.get(state.name()), () -> ServerResult.of(state)))
                .toList();
        List<String> commits = servers.stream()
                .map(ServerResult::commit)
                .filter(Objects::nonNull)
                .distinct()
                .toList();
        if (commits.size() > 1) {
            doubts.add("the servers are at different commits; run build-remote to bring them to one");
        }
        if (plan.goal() != Goal.BUILD) {
            doubts.addAll(backendsThatRanNowhere(servers));
            if (servers.stream().anyMatch(server -> server.status() == Status.OK)) {
                doubts.addAll(choicesThatMatchedNothing(plan, states, servers));
            }
        }
        String commit = plan.pin() != null ? plan.pin().commit() : commits.size() == 1 ? commits.get(0) : null;
        boolean cancelled = states.stream().anyMatch(ServerState::cancelled);
        return new RunResult(
                plan, cancelled ? Verdict.CANCELLED : verdict(plan, servers, doubts), commit, servers, doubts);
    }

    /** By the slowest server's clock. */
    public double seconds() {
        return servers.stream().mapToDouble(ServerResult::seconds).max().orElse(0);
    }

    public boolean running() {
        return servers.stream().anyMatch(server -> server.status() == Status.RUNNING);
    }

    public List<Tested> tests() {
        return servers.stream().flatMap(server -> server.tests().stream()).toList();
    }

    private static Verdict verdict(Plan plan, List<ServerResult> servers, List<String> doubts) {
        List<Problem> problems =
                servers.stream().flatMap(server -> server.problems().stream()).toList();
        List<Tested> tests =
                servers.stream().flatMap(server -> server.tests().stream()).toList();
        if (problems.stream().anyMatch(Problem::failure)
                || tests.stream().anyMatch(test -> test.outcome().failure())) {
            return Verdict.RED;
        }
        boolean shown = plan.goal() == Goal.TEST
                ? tests.stream().anyMatch(test -> test.outcome().pass())
                : !servers.isEmpty();
        boolean clean = problems.isEmpty()
                && doubts.isEmpty()
                && tests.stream().allMatch(test -> test.outcome().harmless());
        return shown && clean ? Verdict.GREEN : Verdict.INCOMPLETE;
    }

    /** Where some server did not get as far as looking, that server's own problem says enough. */
    private static List<String> backendsThatRanNowhere(List<ServerResult> servers) {
        Map<String, Boolean> absentEverywhere = new LinkedHashMap<>();
        for (ServerResult server : servers) {
            for (Cell cell : server.cells()) {
                absentEverywhere.merge(cell.backend(), cell.presence() == Presence.ABSENT, Boolean::logicalAnd);
            }
        }
        return absentEverywhere.entrySet().stream()
                .filter(Map.Entry::getValue)
                .map(entry -> entry.getKey() + " ran nowhere: no server in this run has its hardware")
                .toList();
    }

    /** A test in an open unit is in no list, so results count too. */
    private static List<String> choicesThatMatchedNothing(
            Plan plan, List<ServerState> states, List<ServerResult> servers) {
        List<String> matched = states.stream()
                .flatMap(state -> state.suites().values().stream())
                .flatMap(suite -> suite.listed().matched().stream())
                .toList();
        List<Tested> tests =
                servers.stream().flatMap(server -> server.tests().stream()).toList();
        Choice choice = plan.choice();
        List<String> doubts = new ArrayList<>();
        Predicate<TestPattern> unmatched = pattern ->
                !matched.contains(pattern.text()) && tests.stream().noneMatch(test -> pattern.concerns(test.name()));
        TestPattern.all(choice.tests()).stream()
                .filter(unmatched)
                .forEach(pattern ->
                        doubts.add("no test matches '" + pattern.text() + "'; 'gpufleet list' shows their names"));
        TestPattern.all(plan.mapped()).stream()
                .filter(unmatched)
                .forEach(pattern ->
                        doubts.add("the recipe's 'changes' names '" + pattern.text() + "', which no test matches"));
        choice.labels().stream()
                .filter(label -> !matched.contains(label))
                .forEach(label -> doubts.add("no chosen test has the label '" + label + "'"));
        if (doubts.isEmpty() && plan.goal() == Goal.TEST && tests.isEmpty() && choice.narrows()) {
            doubts.add(choice.affected() == null ? "the filters leave no test" : "the changes affect no test");
        }
        return doubts;
    }
}
