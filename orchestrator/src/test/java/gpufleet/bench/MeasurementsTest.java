package gpufleet.bench;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Simulated times with 15% of noise, which is far more than the tolerance. */
class MeasurementsTest {
    private static final int TRIES = 400;
    private static final int ROUNDS = 10;

    @ParameterizedTest
    @ValueSource(ints = {1, 8})
    void equalCommitsRaiseAnAlarmInUnderOneTryOfTwenty(int tests) {
        assertThat(alarms(tests, 1)).isLessThan(TRIES / 20);
    }

    @Test
    void oneTestOfManyThatTakesTwiceAsLongIsFound() {
        assertThat(alarms(8, 2)).isGreaterThan(TRIES * 95 / 100);
    }

    @Test
    void aSureSlowdownWithinTheToleranceIsNone() {
        Measurements measurements = new Measurements(0.05);
        IntStream.range(0, ROUNDS).forEach(round -> measurements.add(key(0), 1, 1.03 + round / 1e4));

        assertThat(measurements.compare(ROUNDS).rows()).singleElement().satisfies(row -> {
            assertThat(row.ratio().low()).isGreaterThan(1);
            assertThat(row.change()).isEqualTo(Measurements.Change.NONE);
        });
    }

    private static long alarms(int tests, double slowdownOfFirst) {
        Random dice = new Random(1);
        return IntStream.range(0, TRIES)
                .filter(attempt -> {
                    Measurements measurements = new Measurements(0.05);
                    for (int i = 0; i < ROUNDS * tests; i++) {
                        measurements.add(
                                key(i % tests),
                                Math.exp(0.15 * dice.nextGaussian()),
                                Math.exp(0.15 * dice.nextGaussian()) * (i % tests == 0 ? slowdownOfFirst : 1));
                    }
                    return measurements.compare(ROUNDS).hasSlowdown();
                })
                .count();
    }

    private static Measurements.Key key(int test) {
        return new Measurements.Key("a", "b", "s", "t" + test, null);
    }
}
