package gpufleet.plan;

import gpufleet.agent.protocol.Bins;
import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Costs.Cost;
import gpufleet.agent.protocol.Split;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Balances one suite over a pool's members by what it cost before. */
final class Splitter {
    /** A unit longer than this part of a lane's time would decide when its member ends. */
    private static final int PIECES_A_LANE = 4;

    private static final double SHORTEST_CUT = 0.5;

    private Splitter() {}

    /** What goes to one owner: a unit's name, or some of its tests'. */
    private record Piece(List<String> names, double seconds) {}

    /**
     * @param lanes for each member, how many units it runs at once
     * @param wanted whether a unit of the past is likely to run now
     */
    static Split split(
            List<Integer> lanes, @Nullable Costs costs, boolean divisible, Predicate<String> wanted, int salt) {
        Map<String, Cost> units = new TreeMap<>(costs == null ? Map.of() : costs.units());
        units.keySet().removeIf(wanted.negate());
        int[] memberOfLane = interleaved(lanes);
        double longest = Math.max(
                SHORTEST_CUT,
                units.values().stream().mapToDouble(Cost::seconds).sum() / memberOfLane.length / PIECES_A_LANE);
        List<Piece> pieces = new ArrayList<>();
        units.forEach((name, cost) -> {
            if (divisible && cost.seconds() > longest) {
                cut(name, cost, longest, pieces);
            } else {
                pieces.add(new Piece(List.of(name), cost.seconds()));
            }
        });
        int[] laneOf = new Bins(memberOfLane.length)
                .fill(pieces.stream().mapToDouble(Piece::seconds).toArray());

        Map<String, Integer> placed = new LinkedHashMap<>();
        double[] loads = new double[lanes.size()];
        for (int i = 0; i < laneOf.length; i++) {
            int member = memberOfLane[laneOf[i]];
            pieces.get(i).names().forEach(name -> placed.put(name, member));
            loads[member] += pieces.get(i).seconds();
        }
        // A second split is of a small part of each bucket.
        return new Split(
                lanes, placed, salt, costs == null || salt != 0 ? List.of() : levelled(costs.buckets(), lanes, loads));
    }

    /** Gives out the buckets, the fullest first, each to the member that has least for each of its lanes. */
    private static List<Integer> levelled(List<Long> buckets, List<Integer> lanes, double[] loads) {
        PriorityQueue<Integer> least =
                new PriorityQueue<>(Comparator.<Integer>comparingDouble(member -> loads[member] / lanes.get(member))
                        .thenComparingInt(member -> member));
        IntStream.range(0, lanes.size()).forEach(least::add);
        Integer[] owners = new Integer[buckets.size()];
        IntStream.range(0, owners.length)
                .boxed()
                .sorted(Comparator.comparingLong(bucket -> -buckets.get(bucket)))
                .forEachOrdered(bucket -> {
                    owners[bucket] = least.remove();
                    loads[owners[bucket]] += Math.max(1, buckets.get(bucket)) / 1000.0;
                    least.add(owners[bucket]);
                });
        return List.of(owners);
    }

    /** So that the longest units go to different members, which may have fewer cores than lanes. */
    private static int[] interleaved(List<Integer> lanes) {
        int[] spread = new int[lanes.stream().mapToInt(Integer::intValue).sum()];
        for (int next = 0, round = 0; next < spread.length; round++) {
            for (int member = 0; member < lanes.size(); member++) {
                if (round < lanes.get(member)) {
                    spread[next++] = member;
                }
            }
        }
        return spread;
    }

    /** Its quick and its new tests go with the unit's name. */
    private static void cut(String unit, Cost cost, double longest, List<Piece> pieces) {
        pieces.add(new Piece(
                List.of(unit), cost.each() * (cost.tests() - cost.slow().size())));
        List<String> names = new ArrayList<>();
        double seconds = 0;
        for (Map.Entry<String, Double> test : cost.slow().entrySet()) {
            if (!names.isEmpty() && seconds + test.getValue() > longest) {
                pieces.add(new Piece(names, seconds));
                names = new ArrayList<>();
                seconds = 0;
            }
            names.add(test.getKey());
            seconds += test.getValue();
        }
        pieces.add(new Piece(names, seconds));
    }
}
