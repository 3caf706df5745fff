package gpufleet.analysis;

import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Outcome;
import gpufleet.model.PlaceName;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.ServerResult;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeSet;

/** Tells whether a failure comes with some variants only. It compares within a server or pool, so that the hardware is the same. */
public final class VariantComparison {
    private final Map<List<String>, Set<String>> failedWith = new HashMap<>();
    private final Set<List<String>> passedToo = new HashSet<>();

    public VariantComparison(RunResult run) {
        List<ServerResult> servers = run.servers().stream()
                .filter(server -> server.variant() != null)
                .toList();
        for (ServerResult server : servers) {
            server.tests().stream()
                    .filter(test -> test.outcome().isFailure())
                    .forEach(test -> failedWith
                            .computeIfAbsent(key(server, test), key -> new TreeSet<>())
                            .add(Objects.requireNonNull(server.variant())));
        }
        for (ServerResult server : failedWith.isEmpty() ? List.<ServerResult>of() : servers) {
            server.tests().stream()
                    .filter(test -> test.outcome() == Outcome.PASSED)
                    .map(test -> key(server, test))
                    .filter(failedWith::containsKey)
                    .forEach(passedToo::add);
        }
    }

    /** As in {@code only with cuda13}; empty unless the test failed here, and passed with another variant. */
    public String describe(ServerResult server, JournalEvent.Tested test) {
        List<String> key = key(server, test);
        return test.outcome().isFailure() && passedToo.contains(key)
                ? "only with " + String.join(" and ", failedWith.getOrDefault(key, Set.of()))
                : "";
    }

    private static List<String> key(ServerResult server, JournalEvent.Tested test) {
        String pool = server.plainPool();
        return List.of(
                pool == null ? PlaceName.server(server.name()) : "pool " + pool,
                test.backend(),
                test.suite(),
                test.name());
    }
}
