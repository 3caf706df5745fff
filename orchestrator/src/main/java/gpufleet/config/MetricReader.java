package gpufleet.config;

import gpufleet.agent.json.JsonNames;
import gpufleet.agent.protocol.Metric;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The metrics that a suite's tests print. */
final class MetricReader {
    private enum Better {
        HIGHER,
        LOWER;

        @Override
        public String toString() {
            return JsonNames.of(this);
        }
    }

    private MetricReader() {}

    static List<Metric.Rule> read(
            RecipeNode suite, RecipeNode defaults, Supplier<Baselines> baselines, @Nullable String variant) {
        List<Metric.Rule> rules = new ArrayList<>();
        for (RecipeNode node : suite.get("figures").map(RecipeNode::members).orElse(List.of())) {
            node.allow(List.of("pattern", "tests", "better", "tolerance"));
            rules.add(new Metric.Rule(
                    node.name(),
                    node.require("pattern").map(MetricReader::pattern).orElse(""),
                    node.get("tests").map(RecipeNode::texts).orElse(List.of("*")),
                    node.require("better")
                            .flatMap(better -> better.choice(Better.class))
                            .equals(Optional.of(Better.HIGHER)),
                    node.get("tolerance")
                            .or(() -> defaults.get("figure-tolerance"))
                            .map(MetricReader::fraction)
                            .orElse(0.0),
                    baselines.get().baselines().stream()
                            .filter(each -> each.suite().equals(suite.name())
                                    && each.metric().equals(node.name())
                                    && Objects.equals(each.variant(), variant))
                            .toList()));
        }
        return rules;
    }

    private static String pattern(RecipeNode node) {
        String text = node.nonBlankText().orElse("()");
        if (node.regex()
                .filter(pattern -> pattern.matcher("").groupCount() == 0)
                .isPresent()) {
            node.error("put the number in parentheses, as in \"([0-9.]+) GFLOP/s\"");
        }
        return text;
    }

    /** A bare 0.5 could mean a half, or half a percent. */
    private static double fraction(RecipeNode node) {
        String typed = node.text().orElse("0%");
        if (typed.matches("\\d{1,4}(\\.\\d+)? *%")) {
            return Double.parseDouble(typed.replace("%", "")) / 100;
        }
        node.error("expected a percentage, such as 10%, not '" + typed + "'");
        return 0;
    }
}
