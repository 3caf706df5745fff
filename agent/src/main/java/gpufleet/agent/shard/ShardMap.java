package gpufleet.agent.shard;

import gpufleet.agent.json.StoredNames;
import gpufleet.agent.util.Hashes;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A rule that gives every unit one owner among a pool's members. Tests can be listed only after the build, so a job
 * carries this and no list.
 *
 * @param slots for each member, how many units it runs at once
 * @param placed the owners of the units, and of the tests of long units, whose times are known
 * @param salt sets this rule's hash apart from another's
 * @param buckets the owners of the other units, by {@link #bucket}; empty to deal those by slots alone
 * @param paces for each member, the time that it has needed for a test over the usual time; null if they are alike
 */
@StoredNames("slots=lanes placed salt buckets paces")
public record ShardMap(
        List<Integer> slots,
        Map<String, Integer> placed,
        int salt,
        List<Integer> buckets,
        @Nullable List<Double> paces) {
    public ShardMap(List<Integer> slots, Map<String, Integer> placed, int salt, List<Integer> buckets) {
        this(slots, placed, salt, buckets, null);
    }

    public ShardMap {
        buckets = Objects.requireNonNullElse(buckets, List.of());
    }

    /** A million names do not fit in a job, but the times of the buckets that they hash into do. */
    public static int bucket(String unit, int count) {
        return Math.floorMod(Hashes.of(unit, 0), count);
    }

    public double pace(int member) {
        return paces == null ? 1 : paces.get(member);
    }

    /** @param test null if the unit must stay whole */
    public int owner(String unit, @Nullable String test) {
        Integer known = test != null && placed.containsKey(test) ? placed.get(test) : placed.get(unit);
        if (known != null) {
            return known;
        } else if (!buckets.isEmpty()) {
            return buckets.get(bucket(unit, buckets.size()));
        }
        int all = 0;
        for (int count : slots) {
            all += count;
        }
        int slot = Math.floorMod(Hashes.of(unit, salt), all);
        int member = 0;
        while (slot >= slots.get(member)) {
            slot -= slots.get(member++);
        }
        return member;
    }
}
