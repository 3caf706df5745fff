package gpufleet.agent.execution;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.gpu.GpuInventory;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.Metric;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.OutcomeResolver.Resolution;
import gpufleet.agent.runner.TestResult;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Takes metrics from one process's output, and holds them to their baselines. Such a test has a process to itself. */
final class MetricChecker {
    private final SuiteTarget target;
    private final EventSink journal;
    private final String model;
    private final Map<Metric.Rule, Pattern> rules = new LinkedHashMap<>();
    private final Map<String, String> found = new ConcurrentHashMap<>();
    private final List<Metric> measured = new ArrayList<>();

    MetricChecker(SuiteTarget target, EventSink journal, Batch batch, Lease lease) {
        this.target = target;
        this.journal = journal;
        for (Metric.Rule rule : target.suite().policy().metrics()) {
            if (batch.names().stream().anyMatch(rule::appliesTo)) {
                rules.put(rule, Pattern.compile(rule.pattern()));
            }
        }
        List<GpuInfo> gpus = lease.gpus();
        // Nothing tells us that two servers' processors are alike.
        this.model = rules.isEmpty()
                ? ""
                : gpus.isEmpty() ? "CPU of " + target.job().machine().name() : GpuInventory.describe(gpus);
    }

    /** The last match stands, since warm-up rounds come first. */
    void read(String line) {
        for (Map.Entry<Metric.Rule, Pattern> rule : rules.entrySet()) {
            rule.getValue()
                    .matcher(line)
                    .results()
                    .forEach(match -> found.put(rule.getKey().name(), String.valueOf(match.group(1))));
        }
    }

    List<Metric> metrics() {
        return measured;
    }

    /** A metric belongs to the first passing test that its rule names, or else to a failed one, whose excuse does not cover it. */
    Resolution apply(Resolution plain) throws IOException {
        if (rules.isEmpty()) {
            return plain;
        }
        List<TestResult> results = new ArrayList<>(plain.results());
        for (Metric.Rule rule : rules.keySet()) {
            List<TestPattern> tests = TestPattern.compileAll(rule.tests());
            List<Integer> named = IntStream.range(0, results.size())
                    .filter(i -> TestPattern.anyMatches(tests, results.get(i).name()))
                    .boxed()
                    .toList();
            Function<Integer, Outcome> outcome = i -> plain.results().get(i).outcome();
            int at = Stream.concat(
                            named.stream().filter(i -> outcome.apply(i).isPass()),
                            named.stream().filter(i -> outcome.apply(i) == Outcome.FAILED))
                    .findFirst()
                    .orElse(-1);
            if (at >= 0 && outcome.apply(at).isPass()) {
                TestResult test = results.get(at);
                check(rule, test.name())
                        .ifPresent(why -> results.set(
                                at,
                                test.withOutcome(
                                        Outcome.FAILED, test.outcome().isPass() ? why : test.message() + "; " + why)));
            } else if (at >= 0 && found.containsKey(rule.name())) {
                TestResult test = results.get(at);
                check(rule, test.name())
                        .ifPresent(why -> results.set(
                                at,
                                test.withOutcome(Outcome.FAILED, test.message() + "; " + why)
                                        .withOrigin(TestResult.Origin.PROCESS)));
            }
        }
        return new Resolution(
                results, plain.suspects(), plain.unattributed(), plain.toRerun(), plain.mayHaveUnlistedRest());
    }

    private Optional<String> check(Metric.Rule rule, String test) throws IOException {
        String printed = found.getOrDefault(rule.name(), "").strip();
        // Only commas between thousands are unambiguous.
        String plain = printed.matches("[-+]?[1-9]\\d{0,2}(,\\d{3})+(\\.\\d+)?") ? printed.replace(",", "") : printed;
        if (!plain.matches("[-+]?(\\d{1,99}\\.?\\d*|\\.\\d+)([eE][-+]?0*\\d\\d?)?")) {
            return Optional.of(
                    found.containsKey(rule.name())
                            ? "its metric " + rule.name() + " is '" + printed + "', which is no number"
                            : "its output has no metric " + rule.name()
                                    + "; if the framework holds output back, turn that off, as with pytest -s");
        }
        List<String> key = List.of(
                target.suite().name(), test, rule.name(), target.backend().name(), model);
        Double baseline = rule.baselines().stream()
                .filter(each -> each.key().equals(key))
                .map(Metric.Baseline::value)
                .findFirst()
                .orElse(null);
        Metric metric = new Metric(test, rule.name(), model, Double.parseDouble(plain), baseline);
        measured.add(metric);
        if (baseline == null) {
            journal.notice(target.key() + ": " + rule.name() + " has no baseline for " + model
                    + "; 'gpufleet baseline --accept' takes this run's");
            return Optional.empty();
        }
        return rule.allows(metric.value(), baseline)
                ? Optional.empty()
                : Optional.of("performance: " + rule.name() + " is " + Metric.format(metric.value()) + " on " + model
                        + ", against a baseline of " + Metric.format(baseline) + " (" + metric.change()
                        + "; the tolerance is " + Metric.format(100 * rule.tolerance()) + "%)");
    }
}
