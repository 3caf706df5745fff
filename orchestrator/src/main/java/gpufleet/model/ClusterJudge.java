package gpufleet.model;

import java.util.ArrayList;
import java.util.List;

/** Makes one server's result of a cluster's many journals. Its shards are judged as a pool, whose heirs are their second tries. */
final class ClusterJudge {
    private final List<Wave> waves;
    private final Wave last;
    private final List<String> doubts = new ArrayList<>();

    ClusterJudge(List<Wave> waves) {
        this.waves = waves;
        this.last = waves.get(waves.size() - 1);
    }

    ServerResult result() {
        List<ServerResult> results = new ArrayList<>();
        for (Wave wave : waves) {
            results.add(ServerResult.of(wave.lead()));
            if (wave.hasBuild()) {
                ServerResult build = ServerResult.of(wave.build());
                results.add(
                        wave.equals(last) || build.problems().isEmpty()
                                ? build
                                : build.excused("what was left of the build was submitted once more"));
            }
        }
        // While the build has not got through, the shards' silence says nothing more.
        boolean underWay = !last.isDoomed() && (!last.hasBuild() || last.build().ended());
        Wave first = waves.get(0);
        if (!first.shards().isEmpty() && (underWay || first.shards().stream().anyMatch(ServerState::begun))) {
            PoolJudge judge = new PoolJudge(
                    new Pool(first.lead().name(), first.shards(), waves.size() > 1 ? last.shards() : List.of()));
            List<ServerResult> shards = judge.results();
            results.addAll(shards);
            doubts.addAll(
                    shards.stream().allMatch(shard -> shard.problems().isEmpty()) ? judge.doubts(shards) : List.of());
        }
        return ServerResult.merged(
                results, waves.stream().mapToDouble(ClusterJudge::seconds).sum());
    }

    List<String> doubts() {
        return doubts;
    }

    /** Without the time in the queue. */
    private static double seconds(Wave wave) {
        return wave.lead().seconds()
                + wave.build().seconds()
                + wave.shards().stream().mapToDouble(ServerState::seconds).max().orElse(0);
    }
}
