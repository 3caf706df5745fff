package gpufleet.agent.util;

import java.util.Collections;
import java.util.Comparator;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.TreeMap;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Balances items over bins: the longest first, each into the bin in which it ends soonest. */
public final class BinPacker {
    private final double[] paces;

    public BinPacker(int bins) {
        this(DoubleStream.generate(() -> 1).limit(bins).toArray());
    }

    /** @param paces for each bin, the factor on an item's seconds there */
    public BinPacker(double[] paces) {
        this.paces = paces.clone();
    }

    /** Returns each item's bin. */
    public int[] assign(double[] seconds) {
        double[] loads = new double[paces.length];
        Comparator<Integer> byLoad =
                Comparator.<Integer>comparingDouble(bin -> loads[bin]).thenComparingInt(bin -> bin);
        Map<Double, PriorityQueue<Integer>> alike = new TreeMap<>();
        for (int bin = 0; bin < paces.length; bin++) {
            alike.computeIfAbsent(paces[bin], pace -> new PriorityQueue<>(byLoad))
                    .add(bin);
        }
        int[] binOfItem = new int[seconds.length];
        IntStream.range(0, seconds.length)
                .boxed()
                .sorted(Comparator.comparingDouble(item -> -seconds[item]))
                .forEachOrdered(item -> {
                    PriorityQueue<Integer> soonest = Collections.min(
                            alike.values(),
                            Comparator.comparingDouble(
                                    bins -> (loads[bins.element()] + seconds[item]) * paces[bins.element()]));
                    binOfItem[item] = soonest.remove();
                    loads[binOfItem[item]] += seconds[item];
                    soonest.add(binOfItem[item]);
                });
        return binOfItem;
    }
}
