package gpufleet.verdict;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent.SuiteTotals;
import gpufleet.agent.protocol.JournalEvent.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.state.JobState;
import gpufleet.state.ShardGroup;
import gpufleet.state.SuiteState;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Holds a shard group's journals against each other: every listed test ends with one result, on the server that ran it. A member's
 * fault is no more than a note once others have done all that it left.
 */
final class ShardGroupEvaluator {
    private final ShardGroup group;
    private final Map<String, ServerResult> failovers = new HashMap<>();

    ShardGroupEvaluator(ShardGroup group) {
        this.group = group;
        group.failovers().forEach(failover -> failovers.put(failover.title(), ServerResult.of(failover)));
    }

    /** Each member's result, with what it inherited. */
    List<ServerResult> results() {
        List<ServerResult> own =
                withoutDuplicates(group.members().stream().map(ServerResult::of).toList());
        if (failovers.isEmpty()) {
            return own;
        }
        Map<List<String>, Tested> inherited = new HashMap<>();
        failovers.values().forEach(failover -> failover.tests().forEach(test -> inherited.put(id(test), test)));
        Set<List<String>> relisted = new HashSet<>();
        for (JobState failover : group.failovers()) {
            failover.suites()
                    .values()
                    .forEach(suite -> suite.expected()
                            .forEach(name -> relisted.add(List.of(
                                    suite.listed().backend(), suite.listed().suite(), name))));
        }
        // A second run of a test must not wipe out what went wrong in the first.
        Set<List<String>> standing = new HashSet<>();
        own.forEach(member -> member.tests().stream()
                .filter(test -> test.outcome().needsAttention() && test.outcome() != Outcome.NOT_RUN)
                .filter(test -> Stream.ofNullable(inherited.get(id(test)))
                        .noneMatch(next -> next.outcome().worseThan(test.outcome())))
                .forEach(test -> standing.add(id(test))));
        Predicate<Tested> kept = test -> standing.contains(id(test))
                || !(inherited.containsKey(id(test)) || (SuiteState.isMissing(test) && relisted.contains(id(test))));
        List<ServerResult> results = new ArrayList<>();
        for (int i = 0; i < own.size(); i++) {
            ServerResult member = own.get(i).filterTests(kept);
            member = isReplaced(group.members().get(i))
                    ? member.withFailoverNote(group.wording().ranAgain())
                    : member;
            ServerResult failover = failovers.get(group.members().get(i).title());
            results.add(
                    failover == null
                            ? member
                            : member.plus(failover.filterTests(test -> !standing.contains(id(test)))));
        }
        return results;
    }

    /** A member that runs a unit whole also reports tests of other members' shards. The worse result stands. */
    private List<ServerResult> withoutDuplicates(List<ServerResult> members) {
        Set<List<String>> unlisted = new HashSet<>();
        group.members().stream()
                .flatMap(member -> member.suites().values().stream())
                .forEach(suite -> suite.unlisted()
                        .forEach(name -> unlisted.add(
                                List.of(suite.listed().backend(), suite.listed().suite(), name))));
        if (unlisted.isEmpty()) {
            return members;
        }
        Map<List<String>, Tested> worst = new HashMap<>();
        members.stream()
                .flatMap(member -> member.tests().stream())
                .filter(test -> unlisted.contains(id(test)))
                .forEach(test -> worst.merge(
                        id(test), test, (old, next) -> next.outcome().worseThan(old.outcome()) ? next : old));
        return members.stream()
                .map(member -> member.filterTests(
                        test -> worst.getOrDefault(id(test), test).equals(test)))
                .toList();
    }

    /** Reasons against green that show only across the members. */
    List<String> problems(List<ServerResult> results) {
        List<String> problems = new ArrayList<>();
        for (String key : group.keys()) {
            List<SuiteState> suites = Stream.concat(group.members().stream(), group.failovers().stream())
                    .flatMap(state -> Stream.ofNullable(state.suites().get(key)))
                    .toList();
            List<SuiteTotals> wholes = suites.stream()
                    .flatMap(suite -> Stream.ofNullable(suite.listed().totals()))
                    .toList();
            List<String> uncovered = group.members().stream()
                    .filter(member -> member.job().shardAssignments().containsKey(key)
                            && !member.suites().containsKey(key)
                            && !group.covers(member, key))
                    .map(JobState::title)
                    .toList();
            String where = group.wording().title() + ": " + key + ": ";
            if (suites.isEmpty()) {
                continue;
            } else if (wholes.stream().map(SuiteTotals::digest).distinct().count() > 1) {
                problems.add(where + group.wording().unevenLists());
            } else if (!uncovered.isEmpty()) {
                problems.add(where + "nobody has run the shard of " + String.join(", ", uncovered));
            } else if (wholes.isEmpty()
                    || suites.stream()
                                    .flatMap(suite -> suite.expected().stream())
                                    .distinct()
                                    .count()
                            != wholes.get(0).tests()) {
                problems.add(where + "its shards do not add up to the list");
            }
            if (SuiteState.nonePassedOrFailed(results.stream()
                    .flatMap(member -> member.tests().stream())
                    .filter(test -> Job.key(test.backend(), test.suite()).equals(key))
                    .toList())) {
                problems.add(where + "no test passed");
            }
        }
        return problems;
    }

    /** A second try of the same shard may find a backend absent, as the first would have. Another server must list it. */
    private boolean isReplaced(JobState member) {
        List<JobState> takers = group.keys().stream()
                .flatMap(key -> group.takers(member, key).stream())
                .toList();
        return !takers.isEmpty()
                && takers.stream()
                        .allMatch(taker -> Objects.requireNonNull(failovers.get(taker.title()))
                                        .status()
                                == JobStatus.OK)
                && group.keys().stream()
                        .filter(key -> ShardGroup.isUnfinished(member, key))
                        .allMatch(key -> group.covers(member, key)
                                || group.takers(member, key).stream()
                                        .anyMatch(taker -> taker.title().equals(member.title())));
    }

    private static List<String> id(Tested test) {
        return List.of(test.backend(), test.suite(), test.name());
    }
}
