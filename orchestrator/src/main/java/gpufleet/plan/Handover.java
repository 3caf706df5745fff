package gpufleet.plan;

import gpufleet.agent.protocol.Event.Whole;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.Split;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.Pool;
import gpufleet.model.ServerState;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Plans the second jobs with which a pool's sound members take over what the others left unfinished. */
public final class Handover {
    private static final Share.Cut NOTHING = new Share.Cut(new Split(List.of(1), Map.of(), 0, List.of()), List.of());

    private Handover() {}

    /** Empty if nothing was left, or nobody can take it. A failed build would fail for the heirs too. */
    public static List<Assignment> of(Pool pool) {
        Map<ServerState, Map<String, Share>> shares = new LinkedHashMap<>();
        for (String key : pool.keys()) {
            List<ServerState> left = new ArrayList<>(pool.shortOf(key));
            List<ServerState> heirs = pool.members().stream()
                    .filter(member -> !left.contains(member)
                            && Stream.ofNullable(member.suites().get(key))
                                    .anyMatch(suite -> suite.listed().problem() == null))
                    .toList();
            left.removeIf(member -> member.faults().stream().anyMatch(fault -> fault.status() == Status.BUILD_FAILED));
            if (!left.isEmpty() && !heirs.isEmpty()) {
                share(key, left, heirs, shares);
            }
        }
        return pool.members().stream()
                .filter(shares::containsKey)
                .map(heir -> assignment(heir, shares.getOrDefault(heir, Map.of())))
                .toList();
    }

    private static void share(
            String key, List<ServerState> left, List<ServerState> heirs, Map<ServerState, Map<String, Share>> shares) {
        Share.Cut theirs = new Share.Cut(
                Pool.cut(heirs.get(0), key).split(),
                left.stream()
                        .flatMap(member -> Pool.cut(member, key).owners().stream())
                        .toList());
        List<String> done = left.stream()
                .flatMap(member -> Pool.finished(member, key).stream())
                .toList();
        Set<String> doneSet = Set.copyOf(done);
        List<Integer> lanes = heirs.stream()
                .map(heir -> Optional.ofNullable(heir.suites().get(key))
                        .map(suite -> suite.listed().whole())
                        .map(Whole::lanes)
                        .orElse(1))
                .toList();
        Predicate<String> wanted = unit -> !doneSet.contains(unit)
                && theirs.owners().contains(theirs.split().owner(unit, null));
        Split among = Splitter.split(lanes, heirs.get(0).job().costs().get(key), false, wanted, 1);
        for (int i = 0; i < heirs.size(); i++) {
            shares.computeIfAbsent(heirs.get(i), none -> new TreeMap<>())
                    .put(key, new Share(List.of(theirs, new Share.Cut(among, List.of(i))), done));
        }
    }

    private static Assignment assignment(ServerState heir, Map<String, Share> inherited) {
        Recipe recipe = heir.job().recipe();
        Map<String, Share> shares = new TreeMap<>();
        List<Backend> backends = new ArrayList<>();
        for (Backend backend : recipe.backends()) {
            List<String> keys = recipe.suitesOn(backend.name()).stream()
                    .map(suite -> Job.key(backend.name(), suite.name()))
                    .toList();
            if (keys.stream().anyMatch(inherited::containsKey)) {
                backends.add(backend);
                keys.forEach(key ->
                        shares.put(key, inherited.getOrDefault(key, new Share(List.of(NOTHING), List.of()))));
            }
        }
        return heir.assignment()
                .with(heir.assignment().folder() + Assignment.SECOND, heir.job().with(backends, shares));
    }
}
