package gpufleet.bench;

import java.util.Arrays;
import org.apache.commons.math3.distribution.TDistribution;
import org.apache.commons.math3.stat.descriptive.SummaryStatistics;

/** The geometric mean of paired ratios, with its confidence interval by Student's t. */
public record Ratio(double value, double low, double high) {
    /** @param errorRate the chance that the interval misses the true ratio */
    static Ratio of(double[] ratios, double errorRate) {
        SummaryStatistics logs = new SummaryStatistics();
        Arrays.stream(ratios).map(Math::log).forEach(logs::addValue);
        double t = new TDistribution(ratios.length - 1).inverseCumulativeProbability(1 - errorRate / 2);
        double margin = t * logs.getStandardDeviation() / Math.sqrt(ratios.length);
        return new Ratio(
                Math.exp(logs.getMean()), Math.exp(logs.getMean() - margin), Math.exp(logs.getMean() + margin));
    }
}
