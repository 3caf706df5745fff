package gpufleet.agent.shard;

import gpufleet.agent.json.StoredNames;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The part of one suite on one backend that falls to one job of a pool: what all of its {@code levels} give it.
 *
 * @param done tests and dynamic units that the member from whom this was moved had finished
 */
@StoredNames("levels=cuts done")
public record ShardAssignment(List<Level> levels, List<String> done) {
    @StoredNames("map=split owners")
    public record Level(ShardMap map, List<Integer> owners) {}

    /** @param test null if the unit must stay whole */
    public boolean contains(String unit, @Nullable String test) {
        for (Level level : levels) {
            if (!level.owners().contains(level.map().owner(unit, test))) {
                return false;
            }
        }
        return true;
    }
}
