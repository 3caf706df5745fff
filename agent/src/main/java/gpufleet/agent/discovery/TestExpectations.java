package gpufleet.agent.discovery;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.job.EventSink;
import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.SuitePolicy;
import gpufleet.agent.protocol.SuitePolicy.KnownFailure;
import gpufleet.agent.protocol.SuitePolicy.NewTests;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.runner.TestResult;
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
public final class TestExpectations {
    public static final String DISABLED = "disabled by the recipe";

    private final SuitePolicy policy;
    private final String backend;

    /** The tests of the base branch's last run, if there was one. */
    private final @Nullable Set<String> baseTests;

    private List<TestPattern> disabled = List.of();
    private final Map<KnownFailure, List<TestPattern>> known = new LinkedHashMap<>();

    public TestExpectations(SuiteTarget target) {
        List<String> base = target.job().baseTests().get(target.suite().name());
        this.policy = target.suite().policy();
        this.backend = target.backend().name();
        this.baseTests = base == null ? null : Set.copyOf(base);
    }

    /** @param listed the suite's tests */
    public void load(Path checkout, Set<String> listed) throws IOException {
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
        disabled = TestPattern.compileAmong(listed, off);
        policy.knownFailures().stream()
                .filter(failure ->
                        failure.backends().isEmpty() || failure.backends().contains(backend))
                .forEach(failure -> known.put(failure, TestPattern.compileAmong(listed, failure.tests())));
    }

    public boolean isDisabled(String test) {
        return TestPattern.anyMatches(disabled, test);
    }

    public boolean isNew(String test) {
        return policy.newTests() != null && baseTests != null && !baseTests.contains(test);
    }

    /** @param gpus those that the test ran on */
    public TestResult apply(TestResult result, List<GpuInfo> gpus, EventSink journal) throws IOException {
        if (isDisabled(result.name())) {
            return result.withOutcome(Outcome.SKIPPED, DISABLED);
        }
        KnownFailure failure = knownFailure(result.name(), gpus);
        if (failure != null && result.outcome().isFailure()) {
            return result.withOutcome(
                    Outcome.XFAIL,
                    "known failure: " + (failure.reason().isEmpty() ? result.message() : failure.reason()));
        } else if (failure != null && result.outcome().isPass()) {
            journal.notice(backend + ": " + result.name() + " is a known failure, but now passes");
            return result.withOutcome(result.outcome(), "a known failure that now passes");
        }
        NewTests rule = policy.newTests();
        if (rule != null
                && isNew(result.name())
                && result.outcome().isPass()
                && result.seconds() * 1000 > rule.timeoutMillis()) {
            return result.withOutcome(
                    Outcome.TIMEOUT,
                    "it took " + result.seconds() + " s, and a new test may take " + rule.timeoutMillis() / 1000.0
                            + " s");
        }
        return result;
    }

    private @Nullable KnownFailure knownFailure(String test, List<GpuInfo> gpus) {
        return known.entrySet().stream()
                .filter(entry -> TestPattern.anyMatches(entry.getValue(), test))
                .map(Map.Entry::getKey)
                .filter(failure ->
                        failure.gpu().isEmpty() || gpus.stream().anyMatch(gpu -> isModel(gpu, failure.gpu())))
                .findFirst()
                .orElse(null);
    }

    private static boolean isModel(GpuInfo gpu, String text) {
        return TestPattern.globMatches(
                "*" + text.toLowerCase(Locale.ROOT) + "*", gpu.model().toLowerCase(Locale.ROOT));
    }
}
