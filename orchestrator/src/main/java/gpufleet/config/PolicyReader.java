package gpufleet.config;

import gpufleet.agent.protocol.Policy;
import gpufleet.agent.protocol.Policy.KnownFailure;
import gpufleet.agent.protocol.Policy.Label;
import gpufleet.agent.protocol.Policy.NewTests;
import gpufleet.agent.protocol.Recipe.Suite;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/** The keys of a suite that say how its tests are treated, whatever its runner. */
final class PolicyReader {
    static final List<String> KEYS = List.of(
            "retries",
            "retry-limit",
            "fail-on-flaky",
            "labels",
            "disabled",
            "disabled-file",
            "known-failures",
            "new-tests",
            "artifacts",
            "figures");

    private static final int MOST = 9999;

    private final Node suite;
    private final Node defaults;
    private final Function<Node, List<String>> backendsOf;

    PolicyReader(Node suite, Node defaults, Function<Node, List<String>> backendsOf) {
        this.suite = suite;
        this.defaults = defaults;
        this.backendsOf = backendsOf;
    }

    static Optional<Integer> gpus(Node node) {
        return node.text().filter("all"::equalsIgnoreCase).isPresent()
                ? Optional.of(Suite.ALL_GPUS)
                : node.number(0, MOST);
    }

    Policy read(Supplier<Baselines> baselines) {
        return new Policy(
                suite.get("retries").flatMap(n -> n.number(0, MOST)).orElse(0),
                retryLimits(),
                flag(suite, "fail-on-flaky"),
                suite.get("labels").map(Node::members).orElse(List.of()).stream()
                        .map(PolicyReader::label)
                        .toList(),
                texts(suite, "disabled"),
                suite.get("disabled-file").flatMap(Node::filled).orElse(null),
                suite.get("known-failures").map(Node::items).orElse(List.of()).stream()
                        .map(this::knownFailure)
                        .toList(),
                suite.get("new-tests").map(this::newTests).orElse(null),
                suite.get("artifacts").map(Node::globs).orElse(List.of()),
                FigureReader.read(suite, defaults, baselines));
    }

    private List<Integer> retryLimits() {
        Node node =
                suite.get("retry-limit").or(() -> defaults.get("retry-limit")).orElseThrow();
        if (node.items().isEmpty()) {
            node.error("give at least one number");
        }
        return node.items().stream()
                .flatMap(item -> item.number(1, 999_999).stream())
                .toList();
    }

    private static Label label(Node node) {
        node.allow(List.of("tests", "gpus", "timeout", "exclusive", "nightly"));
        return new Label(
                node.name(),
                texts(node, "tests"),
                node.get("gpus").flatMap(PolicyReader::gpus).orElse(null),
                node.get("timeout").flatMap(Node::millis).orElse(null),
                flag(node, "exclusive"),
                flag(node, "nightly"));
    }

    private KnownFailure knownFailure(Node node) {
        node.allow(List.of("tests", "backends", "gpu", "reason"));
        return new KnownFailure(
                node.require("tests").map(Node::texts).orElse(List.of()),
                backendsOf.apply(node),
                node.get("gpu").flatMap(Node::filled).orElse(""),
                node.get("reason").flatMap(Node::text).orElse(""));
    }

    private NewTests newTests(Node node) {
        node.allow(List.of("base", "passes", "timeout"));
        return new NewTests(
                node.require("base").flatMap(Node::filled).orElse(""),
                node.get("passes")
                        .or(() -> defaults.get("new-test-passes"))
                        .flatMap(n -> n.number(1, MOST))
                        .orElse(1),
                node.get("timeout").flatMap(Node::millis).orElse(Long.MAX_VALUE));
    }

    private static boolean flag(Node owner, String key) {
        return owner.get(key).map(Node::flag).orElse(false);
    }

    private static List<String> texts(Node owner, String key) {
        return owner.get(key).map(Node::texts).orElse(List.of());
    }
}
