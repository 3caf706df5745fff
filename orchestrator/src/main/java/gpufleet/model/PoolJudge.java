package gpufleet.model;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Status;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Holds a pool's journals against each other: every listed test ends with one result, on the server that ran it. A member's
 * trouble is no more than a note once others have done all that it left.
 */
final class PoolJudge {
    private final Pool pool;
    private final Map<String, ServerResult> heirs = new HashMap<>();

    PoolJudge(Pool pool) {
        this.pool = pool;
        pool.heirs().forEach(heir -> heirs.put(heir.title(), ServerResult.of(heir)));
    }

    /** Each member's result, with what it inherited. */
    List<ServerResult> results() {
        List<ServerResult> own = pool.members().stream().map(ServerResult::of).toList();
        if (heirs.isEmpty()) {
            return own;
        }
        Map<List<String>, Tested> inherited = new HashMap<>();
        heirs.values().forEach(heir -> heir.tests().forEach(test -> inherited.put(id(test), test)));
        Set<List<String>> relisted = new HashSet<>();
        for (ServerState heir : pool.heirs()) {
            heir.suites()
                    .values()
                    .forEach(suite -> suite.expected()
                            .forEach(name -> relisted.add(List.of(
                                    suite.listed().backend(), suite.listed().suite(), name))));
        }
        // A second run of a test must not wipe out what went wrong in the first.
        Set<List<String>> standing = new HashSet<>();
        own.forEach(member -> member.tests().stream()
                .filter(test -> test.outcome().trouble() && test.outcome() != Outcome.NOT_RUN)
                .filter(test -> Stream.ofNullable(inherited.get(id(test)))
                        .noneMatch(next -> next.outcome().worseThan(test.outcome())))
                .forEach(test -> standing.add(id(test))));
        Predicate<Tested> kept = test -> standing.contains(id(test))
                || !(inherited.containsKey(id(test)) || (SuiteState.isGap(test) && relisted.contains(id(test))));
        List<ServerResult> results = new ArrayList<>();
        for (int i = 0; i < own.size(); i++) {
            ServerResult member = own.get(i).keeping(kept);
            member = isMadeGood(pool.members().get(i))
                    ? member.excused(
                            isCluster()
                                    ? "the unfinished tests were submitted once more"
                                    : "its unfinished tests ran on the rest of the pool " + pool.name())
                    : member;
            ServerResult heir = heirs.get(pool.members().get(i).title());
            results.add(heir == null ? member : member.plus(heir.keeping(test -> !standing.contains(id(test)))));
        }
        return results;
    }

    /** Reasons against green that show only across the members. */
    List<String> doubts(List<ServerResult> results) {
        List<String> doubts = new ArrayList<>();
        for (String key : pool.keys()) {
            List<SuiteState> suites = Stream.concat(pool.members().stream(), pool.heirs().stream())
                    .flatMap(state -> Stream.ofNullable(state.suites().get(key)))
                    .toList();
            List<Whole> wholes = suites.stream()
                    .flatMap(suite -> Stream.ofNullable(suite.listed().whole()))
                    .toList();
            List<String> uncovered = pool.members().stream()
                    .filter(member -> member.job().shares().containsKey(key)
                            && !member.suites().containsKey(key)
                            && !pool.covers(member, key))
                    .map(ServerState::title)
                    .toList();
            String where = (isCluster() ? "" : "pool ") + pool.name() + ": " + key + ": ";
            if (suites.isEmpty()) {
                continue;
            } else if (wholes.stream().map(Whole::digest).distinct().count() > 1) {
                doubts.add(
                        where
                                + (isCluster()
                                        ? "its shards list different tests, so they cannot split them; make SLURM choose nodes of one kind"
                                        : "its members list different tests, so they cannot split them; take the odd one out of the pool"));
            } else if (!uncovered.isEmpty()) {
                doubts.add(where + "nobody has run the share of " + String.join(", ", uncovered));
            } else if (wholes.isEmpty()
                    || suites.stream()
                                    .flatMap(suite -> suite.expected().stream())
                                    .distinct()
                                    .count()
                            != wholes.get(0).tests()) {
                doubts.add(where + "its members' shares do not add up to the list");
            }
            if (SuiteState.idle(results.stream()
                    .flatMap(member -> member.tests().stream())
                    .filter(test -> Job.key(test.backend(), test.suite()).equals(key))
                    .toList())) {
                doubts.add(where + "no test passed");
            }
        }
        return doubts;
    }

    private boolean isCluster() {
        return pool.members().get(0).job().cluster() != null;
    }

    private boolean isMadeGood(ServerState member) {
        if (isCluster()) {
            ServerResult again = heirs.get(member.title());
            return again != null && again.status() == Status.OK;
        }
        List<String> left =
                pool.keys().stream().filter(key -> Pool.isShort(member, key)).toList();
        return !left.isEmpty()
                && left.stream().allMatch(key -> pool.covers(member, key))
                && heirs.values().stream().allMatch(heir -> heir.status() == Status.OK);
    }

    private static List<String> id(Tested test) {
        return List.of(test.backend(), test.suite(), test.name());
    }
}
