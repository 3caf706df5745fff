package gpufleet.agent.protocol;

import java.util.Comparator;
import java.util.PriorityQueue;
import java.util.stream.IntStream;

/** Balances items over bins: the longest first, each into the bin that has least so far. */
public record Bins(int count) {
    /** Returns each item's bin. */
    public int[] fill(double[] seconds) {
        double[] loads = new double[count];
        PriorityQueue<Integer> least = new PriorityQueue<>(
                Comparator.<Integer>comparingDouble(bin -> loads[bin]).thenComparingInt(bin -> bin));
        IntStream.range(0, count).forEach(least::add);
        int[] bins = new int[seconds.length];
        IntStream.range(0, seconds.length)
                .boxed()
                .sorted(Comparator.comparingDouble(item -> -seconds[item]))
                .forEachOrdered(item -> {
                    bins[item] = least.remove();
                    loads[bins[item]] += seconds[item];
                    least.add(bins[item]);
                });
        return bins;
    }
}
