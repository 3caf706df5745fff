package gpufleet.agent.util;

import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.stream.IntStream;

/** Balances items over bins: the longest first, each into the bin that has least so far. */
public record BinPacker(int bins) {
    /** Returns each item's bin. */
    public int[] assign(double[] seconds) {
        double[] loads = new double[bins];
        PriorityQueue<Integer> least = new PriorityQueue<>(
                Comparator.<Integer>comparingDouble(bin -> loads[bin]).thenComparingInt(bin -> bin));
        IntStream.range(0, bins).forEach(least::add);
        int[] binOfItem = new int[seconds.length];
        IntStream.range(0, seconds.length)
                .boxed()
                .sorted(Comparator.comparingDouble(item -> -seconds[item]))
                .forEachOrdered(item -> {
                    binOfItem[item] = least.remove();
                    loads[binOfItem[item]] += seconds[item];
                    least.add(binOfItem[item]);
                });
        return binOfItem;
    }
}
