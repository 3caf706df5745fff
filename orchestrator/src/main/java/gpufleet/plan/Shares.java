package gpufleet.plan;

import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.Split;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.model.Past;
import gpufleet.model.Plan.Assignment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Gives each member of a pool, or shard of a cluster, its share of every suite. Each backend is split among the members that have it. */
final class Shares {
    private Shares() {}

    static List<Assignment> dealt(List<Assignment> servers, Past past) {
        Map<List<String>, Split> splits = new HashMap<>();
        List<Assignment> dealt = new ArrayList<>();
        for (Assignment server : servers) {
            Job job = server.job();
            Cluster cluster = job.cluster();
            Map<String, Share> shares = new TreeMap<>();
            for (Backend backend : server.group() == null || job.goal() != Goal.TEST
                    ? List.<Backend>of()
                    : job.recipe().backends()) {
                List<Assignment> mates = cluster != null
                        ? Collections.nCopies(cluster.shards().size(), server)
                        : servers.stream()
                                .filter(other -> Objects.equals(other.pool(), server.pool())
                                        && other.job().recipe().backends().contains(backend))
                                .toList();
                int own = mates.stream().map(Assignment::folder).toList().indexOf(server.folder());
                for (Suite suite : job.recipe().suitesOn(backend.name())) {
                    String key = Job.key(backend.name(), suite.name());
                    Split split = splits.computeIfAbsent(
                            List.of(mates.get(0).folder(), key), none -> split(mates, key, suite, past));
                    shares.put(
                            key,
                            new Share(
                                    List.of(new Share.Cut(split, cluster != null ? List.of() : List.of(own))),
                                    List.of()));
                }
            }
            dealt.add(server.with(server.folder(), job.with(job.recipe().backends(), shares)));
        }
        return dealt;
    }

    private static Split split(List<Assignment> mates, String key, Suite suite, Past past) {
        List<Optional<Integer>> known = mates.stream()
                .map(mate -> Optional.ofNullable(past.of(mate.name()).suites().get(key))
                        .map(Past.Pace::lanes))
                .toList();
        int usual = known.stream()
                .flatMap(Optional::stream)
                .min(Comparator.naturalOrder())
                .orElse(1);
        Job job = mates.get(0).job();
        Costs costs = job.costs().get(key);
        return Splitter.split(
                known.stream().map(lanes -> lanes.orElse(usual)).toList(),
                costs,
                suite.divisible(),
                likelyChosen(job.choice(), costs),
                0);
    }

    /** Only the balance depends on this guess. */
    private static Predicate<String> likelyChosen(Choice choice, @Nullable Costs costs) {
        List<TestPattern> asked = TestPattern.all(choice.tests());
        Set<String> failed = Stream.ofNullable(choice.only())
                .flatMap(List::stream)
                .map(part -> Objects.requireNonNullElse(part.unit(), ""))
                .collect(Collectors.toSet());
        return unit -> (failed.isEmpty() || failed.contains("") || failed.contains(unit))
                && (asked.isEmpty()
                        || TestPattern.anyMatches(asked, unit)
                        || Stream.ofNullable(
                                        costs == null ? null : costs.units().get(unit))
                                .flatMap(cost -> cost.slow().keySet().stream())
                                .anyMatch(test -> TestPattern.anyMatches(asked, test)));
    }
}
