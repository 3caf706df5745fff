package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Result;
import gpufleet.agent.runner.Truth.Judgement;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Takes figures from one process's output, and holds them to their baselines. Such a test has a process to itself. */
final class Measuring {
    private final Track track;
    private final String model;
    private final Map<Figure.Rule, Pattern> rules = new LinkedHashMap<>();
    private final Map<String, String> found = new ConcurrentHashMap<>();
    private final List<Figure> figures = new ArrayList<>();

    Measuring(Track track, Batch batch, Lease lease) {
        this.track = track;
        for (Figure.Rule rule : track.suite().policy().figures()) {
            if (batch.names().stream().anyMatch(name -> concerns(rule, name))) {
                rules.put(rule, Pattern.compile(rule.pattern()));
            }
        }
        List<Card> cards = lease.cards();
        // Nothing tells us that two servers' processors are alike.
        this.model = rules.isEmpty() ? "" : cards.isEmpty() ? "CPU of " + track.server() : Hardware.describe(cards);
    }

    /** @param name of a test, or of an open unit that may hold it */
    static boolean concerns(Figure.Rule rule, String name) {
        return TestPattern.all(rule.tests()).stream().anyMatch(pattern -> pattern.concerns(name));
    }

    /** The last match stands, since warm-up rounds come first. */
    void read(String line) {
        for (Map.Entry<Figure.Rule, Pattern> rule : rules.entrySet()) {
            rule.getValue()
                    .matcher(line)
                    .results()
                    .forEach(match -> found.put(rule.getKey().name(), String.valueOf(match.group(1))));
        }
    }

    List<Figure> figures() {
        return figures;
    }

    /** A figure belongs to the first test that its rule names. Only a test that passed can fail by it. */
    Judgement judge(Judgement plain) throws IOException {
        if (rules.isEmpty()) {
            return plain;
        }
        List<Result> results = new ArrayList<>(plain.results());
        for (Figure.Rule rule : rules.keySet()) {
            List<TestPattern> tests = TestPattern.all(rule.tests());
            int at = IntStream.range(0, results.size())
                    .filter(i -> TestPattern.anyMatches(tests, results.get(i).name()))
                    .findFirst()
                    .orElse(-1);
            if (at >= 0 && plain.results().get(at).outcome().pass()) {
                Result test = results.get(at);
                complaint(rule, test.name())
                        .ifPresent(why -> results.set(
                                at,
                                test.as(Outcome.FAILED, test.outcome().pass() ? why : test.message() + "; " + why)));
            }
        }
        return new Judgement(results, plain.suspects(), plain.blame(), plain.rest(), plain.restUnknown());
    }

    private Optional<String> complaint(Figure.Rule rule, String test) throws IOException {
        String printed = found.getOrDefault(rule.name(), "").strip();
        // Only commas between thousands are unambiguous.
        String plain = printed.matches("[-+]?[1-9]\\d{0,2}(,\\d{3})+(\\.\\d+)?") ? printed.replace(",", "") : printed;
        if (!plain.matches("[-+]?(\\d{1,99}\\.?\\d*|\\.\\d+)([eE][-+]?0*\\d\\d?)?")) {
            return Optional.of(
                    found.containsKey(rule.name())
                            ? "its figure " + rule.name() + " is '" + printed + "', which is no number"
                            : "its output has no figure " + rule.name()
                                    + "; if the framework holds output back, turn that off, as with pytest -s");
        }
        List<String> key = List.of(track.suite().name(), test, rule.name(), track.backend(), model);
        Double baseline = rule.baselines().stream()
                .filter(each -> each.key().equals(key))
                .map(Figure.Baseline::value)
                .findFirst()
                .orElse(null);
        Figure figure = new Figure(test, rule.name(), model, Double.parseDouble(plain), baseline);
        figures.add(figure);
        if (baseline == null) {
            track.journal()
                    .notice(track.key() + ": " + rule.name() + " has no baseline for " + model
                            + "; 'gpufleet baseline --accept' takes this run's");
            return Optional.empty();
        }
        return rule.allows(figure.value(), baseline)
                ? Optional.empty()
                : Optional.of("performance: " + rule.name() + " is " + Figure.text(figure.value()) + " on " + model
                        + ", against a baseline of " + Figure.text(baseline) + " (" + figure.change()
                        + "; the tolerance is " + Figure.text(100 * rule.tolerance()) + "%)");
    }
}
