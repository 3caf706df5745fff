package gpufleet.config;

import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Words;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;

/** The figures that a suite's tests print. */
final class FigureReader {
    private enum Better {
        HIGHER,
        LOWER;

        @Override
        public String toString() {
            return Words.of(this);
        }
    }

    private FigureReader() {}

    static List<Figure.Rule> read(Node suite, Node defaults, Supplier<Baselines> baselines) {
        List<Figure.Rule> rules = new ArrayList<>();
        for (Node node : suite.get("figures").map(Node::members).orElse(List.of())) {
            node.allow(List.of("pattern", "tests", "better", "tolerance"));
            rules.add(new Figure.Rule(
                    node.name(),
                    node.require("pattern").map(FigureReader::pattern).orElse(""),
                    node.get("tests").map(Node::texts).orElse(List.of("*")),
                    node.require("better")
                            .flatMap(better -> better.choice(Better.class))
                            .equals(Optional.of(Better.HIGHER)),
                    node.get("tolerance")
                            .or(() -> defaults.get("figure-tolerance"))
                            .map(FigureReader::fraction)
                            .orElse(0.0),
                    baselines.get().baselines().stream()
                            .filter(each -> each.suite().equals(suite.name())
                                    && each.figure().equals(node.name()))
                            .toList()));
        }
        return rules;
    }

    private static String pattern(Node node) {
        String text = node.filled().orElse("()");
        if (node.regex()
                .filter(pattern -> pattern.matcher("").groupCount() == 0)
                .isPresent()) {
            node.error("put the number in parentheses, as in \"([0-9.]+) GFLOP/s\"");
        }
        return text;
    }

    /** A bare 0.5 could mean a half, or half a percent. */
    private static double fraction(Node node) {
        String typed = node.text().orElse("0%");
        if (typed.matches("\\d{1,4}(\\.\\d+)? *%")) {
            return Double.parseDouble(typed.replace("%", "")) / 100;
        }
        node.error("expected a percentage, such as 10%, not '" + typed + "'");
        return 0;
    }
}
