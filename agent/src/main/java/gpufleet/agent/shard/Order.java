package gpufleet.agent.shard;

import gpufleet.agent.json.Json;
import gpufleet.agent.json.StoredNames;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * What a controller tells a member of a pool, or a shard of a cluster, while it runs. Orders move work between them, and
 * no job needs one to finish. An order that comes twice counts once.
 *
 * @param id the same in a release, and in the take and the drop that follow from it
 * @param suite as its backend and name
 * @param names the tests and dynamic units to take
 * @param shard in their place, all of a shard that was never listed
 * @param slots how many units the member for which work is released runs at once
 * @param pace the time that that member needs for a test, over this one's
 */
@StoredNames("kind id suite names shard slots pace")
public record Order(
        Kind kind,
        String id,
        String suite,
        List<String> names,
        @Nullable Integer shard,
        int slots,
        double pace) {
    public static final Order STAY = new Order(Kind.STAY, "", "", List.of(), null, 0, 0);
    public static final Order FINISH = new Order(Kind.FINISH, "", "", List.of(), null, 0, 0);

    @StoredNames("release take drop stay finish")
    public enum Kind {
        /** Set some unstarted work aside, and say which. */
        RELEASE,
        TAKE,
        /** Another member has taken what was released. Without this the job takes it back in the end. */
        DROP,
        /** More work may come. */
        STAY,
        /** No more work will come, so there is no need to wait. */
        FINISH
    }

    public static Order release(String id, String suite, int slots, double pace) {
        return new Order(Kind.RELEASE, id, suite, List.of(), null, slots, pace);
    }

    public static Order take(String id, String suite, List<String> names, @Nullable Integer shard) {
        return new Order(Kind.TAKE, id, suite, names, shard, 0, 0);
    }

    /** As a job reads them. */
    public static String lines(List<Order> orders) {
        return orders.stream().map(order -> Json.text(order).strip() + "\n").collect(Collectors.joining());
    }

    public static Order drop(String id, String suite) {
        return new Order(Kind.DROP, id, suite, List.of(), null, 0, 0);
    }
}
