package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Policy.Label;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.Traits;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** A test's labels, from its framework and from the recipe, and what they ask for it. */
final class Labels {
    private final Suite suite;
    private final Runner runner;
    private final boolean onCards;
    private final Map<String, List<TestPattern>> members = new HashMap<>();
    private final Map<String, List<Label>> rules = new HashMap<>();

    Labels(Suite suite, Runner runner, Set<String> listed, boolean onCards) {
        this.onCards = onCards;
        this.suite = suite;
        this.runner = runner;
        suite.policy().labels().forEach(label -> members.put(label.name(), TestPattern.among(listed, label.tests())));
    }

    List<String> of(String test) {
        List<String> labels = new ArrayList<>(runner.traits(test).labels());
        members.forEach((label, patterns) ->
                labels.addAll(TestPattern.anyMatches(patterns, test) ? List.of(label) : List.of()));
        return labels;
    }

    boolean nightlyOnly(String label) {
        return rules(label).stream().anyMatch(Label::nightly);
    }

    /** A label wins over the framework's word, and that over the suite's. Of two labels the later wins. */
    Demand demand(String test) {
        Traits traits = runner.traits(test);
        int gpus = suite.gpus();
        boolean exclusive = traits.serial();
        Duration limit = Objects.requireNonNullElse(traits.timeout(), Duration.ofMillis(suite.timeoutMillis()));
        List<Label> applying =
                of(test).stream().flatMap(label -> rules(label).stream()).toList();
        for (Label rule :
                suite.policy().labels().stream().filter(applying::contains).toList()) {
            gpus = Objects.requireNonNullElse(rule.gpus(), rule.exclusive() ? Suite.ALL_GPUS : gpus);
            exclusive |= rule.exclusive();
            limit = rule.timeoutMillis() == null ? limit : Duration.ofMillis(rule.timeoutMillis());
        }
        Demand demand = new Demand(gpus, Math.max(0, suite.gpuMemory()), exclusive, traits.locks(), limit);
        for (Figure.Rule rule : suite.policy().figures()) {
            if (Measuring.concerns(rule, test)) {
                return demand.measuring(test, onCards);
            }
        }
        return demand;
    }

    private List<Label> rules(String label) {
        return rules.computeIfAbsent(
                label,
                key -> suite.policy().labels().stream()
                        .filter(rule -> TestPattern.globMatches(rule.name(), label))
                        .toList());
    }
}
