package gpufleet.model;

import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Costs.Cost;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Split;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.protocol.Usage;
import java.util.Arrays;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Sums up a run of one suite as {@link Costs}. These travel with every job, so only what matters to a schedule is named. */
final class CostLearner {
    private static final int MOST_UNITS = 5_000;
    private static final int MOST_TESTS = 20_000;

    private static final int MOST_BUCKETS = 1 << 16;
    private static final int UNITS_A_BUCKET = 8;
    private static final double WORTH_NAMING = 0.02;

    private final Map<String, Tally> units = new LinkedHashMap<>();
    private final Startups startups = new Startups();
    private double otherSeconds;
    private long otherTests;
    private double[] buckets = new double[0];

    private static final class Tally {
        final Map<String, Double> slow = new LinkedHashMap<>();
        int tests;
        double seconds;
        long gpuMemory;

        int lastProcess;

        void addTest(String name, double time, double slowFrom) {
            tests++;
            seconds += time;
            if (time > slowFrom) {
                slow.put(name, rounded(time));
            }
        }

        /** An open unit runs whole, so it counts as one test that takes as long as its processes. */
        void addProcess(Tested test) {
            Usage usage = test.usage();
            tests = 1;
            seconds += usage == null ? test.seconds() : usage.process() == lastProcess ? 0 : usage.seconds();
            lastProcess = usage == null ? 0 : usage.process();
        }

        Cost cost(@Nullable Cost old) {
            double named =
                    slow.values().stream().mapToDouble(Double::doubleValue).sum();
            double each = tests == slow.size() ? seconds / tests : Math.max(0, seconds - named) / (tests - slow.size());
            Long memory = gpuMemory > 0 ? Long.valueOf(gpuMemory) : old == null ? null : old.gpuMemory();
            return new Cost(tests, rounded(each), slow, memory);
        }
    }

    private CostLearner() {}

    /**
     * @param suites one server's, or those of a pool's members
     * @param whole whether every test ran, so that a unit that is missing is gone
     */
    static @Nullable Costs learn(@Nullable Costs old, List<SuiteState> suites, boolean divisible, boolean whole) {
        CostLearner learner = new CostLearner();
        int listed =
                suites.stream().mapToInt(suite -> suite.listed().units().size()).sum();
        learner.buckets = new double[listed > MOST_UNITS ? Math.min(MOST_BUCKETS, listed / UNITS_A_BUCKET) : 0];
        suites.forEach(suite -> learner.startups.sample(ran(suite), divisible));
        double slow = divisible ? slowFrom(suites) : Double.MAX_VALUE;
        for (SuiteState suite : suites) {
            Set<String> several = suite.listed().units().stream()
                    .filter(unit -> unit.tests().size() != 1)
                    .map(Unit::name)
                    .collect(Collectors.toSet());
            for (Tested test : ran(suite)) {
                learner.add(
                        test,
                        learner.startups.ownSeconds(test),
                        suite.isOpen(test.unit()),
                        divisible || several.contains(test.unit()),
                        slow);
            }
        }
        return learner.units.isEmpty() && learner.otherTests == 0 ? old : learner.costs(old, whole);
    }

    private static List<Tested> ran(SuiteState suite) {
        List<Tested> tests = suite.results("");
        tests.removeIf(test -> test.attempts() == 0 || test.outcome() == Outcome.NOT_RUN);
        return tests;
    }

    private static double slowFrom(List<SuiteState> suites) {
        double[] times = suites.stream()
                .flatMap(suite -> suite.results("").stream())
                .mapToDouble(Tested::seconds)
                .filter(seconds -> seconds > WORTH_NAMING)
                .sorted()
                .toArray();
        return times.length > MOST_TESTS ? times[times.length - MOST_TESTS - 1] : WORTH_NAMING;
    }

    private void add(Tested test, double seconds, boolean open, boolean ofSeveral, double slow) {
        Usage usage = test.usage();
        long memory = usage == null ? 0 : Objects.requireNonNullElse(usage.gpuMemory(), 0L);
        if (!open && !ofSeveral && memory == 0 && seconds < WORTH_NAMING) {
            addUnnamed(test.unit(), seconds, 1);
            return;
        }
        Tally unit = units.computeIfAbsent(test.unit(), name -> new Tally());
        unit.gpuMemory = Math.max(unit.gpuMemory, memory);
        if (open) {
            unit.addProcess(test);
        } else {
            unit.addTest(test.name(), seconds, slow);
        }
    }

    private void addUnnamed(String unit, double seconds, int tests) {
        otherSeconds += seconds;
        otherTests += tests;
        if (buckets.length > 0) {
            buckets[Split.bucket(unit, buckets.length)] += Math.max(seconds, Costs.LEAST_SECONDS);
        }
    }

    private Costs costs(@Nullable Costs old, boolean whole) {
        Map<String, Cost> before = old == null ? Map.of() : old.units();
        Map<String, Cost> all = new LinkedHashMap<>(whole ? Map.of() : before);
        units.forEach((name, unit) -> {
            Cost known = before.get(name);
            // A few of a unit's tests say little of the unit.
            if (whole || known == null || unit.tests >= known.tests()) {
                all.put(name, unit.cost(known));
            }
        });
        Map<String, Cost> named = new LinkedHashMap<>();
        all.entrySet().stream()
                .sorted(Comparator.comparingDouble(unit -> -unit.getValue().seconds()))
                .forEachOrdered(unit -> {
                    Cost cost = unit.getValue();
                    if (named.size() < MOST_UNITS && (cost.seconds() >= WORTH_NAMING || cost.gpuMemory() != null)) {
                        named.put(unit.getKey(), cost);
                    } else {
                        addUnnamed(unit.getKey(), cost.seconds(), cost.tests());
                    }
                });
        int tests =
                (int) otherTests + named.values().stream().mapToInt(Cost::tests).sum();
        return old != null && !whole
                ? new Costs(Math.max(tests, old.tests()), old.startup(), old.usual(), named, old.buckets())
                : new Costs(
                        tests,
                        rounded(startups.usual()),
                        usual(named),
                        named,
                        Arrays.stream(buckets)
                                .mapToObj(seconds -> Math.round(1000 * seconds))
                                .toList());
    }

    /** If every unit is named, the next that is not will be a new one, and like any of them. */
    private double usual(Map<String, Cost> named) {
        return rounded(
                otherTests > 0
                        ? otherSeconds / otherTests
                        : named.values().stream().mapToDouble(Cost::seconds).sum()
                                / named.values().stream().mapToInt(Cost::tests).sum());
    }

    private static double rounded(double seconds) {
        return Math.round(seconds * 10_000) / 10_000.0;
    }
}
