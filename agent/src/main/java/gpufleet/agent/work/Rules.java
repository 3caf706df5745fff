package gpufleet.agent.work;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Policy;
import gpufleet.agent.protocol.Policy.KnownFailure;
import gpufleet.agent.protocol.Policy.NewTests;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.runner.Result;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What the recipe says of single tests on one backend: disabled, known to fail, or new. */
final class Rules {
    static final String DISABLED = "disabled by the recipe";

    private final Policy policy;
    private final String backend;
    private final @Nullable Set<String> established;
    private List<TestPattern> disabled = List.of();
    private final Map<KnownFailure, List<TestPattern>> known = new LinkedHashMap<>();

    /** @param established the tests of the base branch's last run, if there was one */
    Rules(Policy policy, String backend, @Nullable List<String> established) {
        this.policy = policy;
        this.backend = backend;
        this.established = established == null ? null : Set.copyOf(established);
    }

    /** @param listed the suite's tests */
    void load(Path checkout, Set<String> listed) throws IOException {
        List<String> off = new ArrayList<>(policy.disabled());
        if (policy.disabledFile() != null) {
            Path file = checkout.resolve(policy.disabledFile());
            if (!Files.isRegularFile(file)) {
                throw new IOException("there is no disabled-file " + file);
            }
            new String(Files.readAllBytes(file), UTF_8)
                    .lines()
                    .map(line -> line.replaceFirst("^\uFEFF", "")
                            .replaceFirst("(^|\\s)#.*", "")
                            .strip())
                    .filter(line -> !line.isEmpty())
                    .forEach(off::add);
        }
        disabled = TestPattern.among(listed, off);
        policy.knownFailures().stream()
                .filter(failure ->
                        failure.backends().isEmpty() || failure.backends().contains(backend))
                .forEach(failure -> known.put(failure, TestPattern.among(listed, failure.tests())));
    }

    boolean isDisabled(String test) {
        return TestPattern.anyMatches(disabled, test);
    }

    boolean isNew(String test) {
        return policy.newTests() != null && established != null && !established.contains(test);
    }

    /** @param cards those that the test ran on */
    Result apply(Result result, List<Card> cards, Journal journal) throws IOException {
        if (isDisabled(result.name())) {
            return result.as(Outcome.SKIPPED, DISABLED);
        }
        KnownFailure failure = knownFailure(result.name(), cards);
        if (failure != null && result.outcome().failure()) {
            return result.as(
                    Outcome.XFAIL,
                    "known failure: " + (failure.reason().isEmpty() ? result.message() : failure.reason()));
        } else if (failure != null && result.outcome().pass()) {
            journal.notice(backend + ": " + result.name() + " is a known failure, but now passes");
            return result.as(result.outcome(), "a known failure that now passes");
        }
        NewTests rule = policy.newTests();
        if (rule != null
                && isNew(result.name())
                && result.outcome().pass()
                && result.seconds() * 1000 > rule.timeoutMillis()) {
            return result.as(
                    Outcome.TIMEOUT,
                    "it took " + result.seconds() + " s, and a new test may take " + rule.timeoutMillis() / 1000.0
                            + " s");
        }
        return result;
    }

    private @Nullable KnownFailure knownFailure(String test, List<Card> cards) {
        return known.entrySet().stream()
                .filter(entry -> TestPattern.anyMatches(entry.getValue(), test))
                .map(Map.Entry::getKey)
                .filter(failure ->
                        failure.gpu().isEmpty() || cards.stream().anyMatch(card -> isModel(card, failure.gpu())))
                .findFirst()
                .orElse(null);
    }

    private static boolean isModel(Card card, String text) {
        return TestPattern.globMatches(
                "*" + text.toLowerCase(Locale.ROOT) + "*", card.model().toLowerCase(Locale.ROOT));
    }
}
