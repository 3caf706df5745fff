package gpufleet.agent.execution;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Finding;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Overrides;
import gpufleet.agent.runner.TestResult;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A test's name says what it does: each starts with one of the words in {@link #run}. */
class GpuFaultSearchTest implements GpuFaultSearch.Trials {
    private final List<String> tried = new ArrayList<>();

    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', textBlock = """
            the first test is its own cause     | own                      | own                                    | ''
            a later one that fails alone too    | waits own                | own                                    | waits own, own
            a launch that is checked            | waits1 checked waits2    | checked --env CUDA_LAUNCH_BLOCKING=1   | waits1 checked waits2, checked
            one that is not                     | unchecked host waits     | unchecked --sanitizer memcheck         | unchecked host waits, waits, host waits, unchecked, sanitized unchecked
            one that is not, met sooner when blocked | unchecked waits1 waits2  | unchecked --sanitizer memcheck         | unchecked waits1 waits2, waits1, unchecked, sanitized unchecked
            one that fails when its process ends | lost host waits      | lost --env CUDA_LAUNCH_BLOCKING=1      | lost host waits, waits, host waits, lost
            a cause that has no finding         | sets host needsUnset     | needsUnset after sets                  | sets host needsUnset, needsUnset, host needsUnset, sets, sanitized sets
            an error that does not come again   | host once                | once                                   | host once
            recent tests are tried first        | slow1 slow2 checked waits | checked --env CUDA_LAUNCH_BLOCKING=1  | slow2 checked waits, checked
            and then all                        | checked slow1 slow2 waits | checked --env CUDA_LAUNCH_BLOCKING=1  | slow2 waits, checked slow1 slow2 waits
            """)
    void theGuiltyTestIsFound(String name, String tests, String guilty, String trials) throws IOException {
        GpuFaultSearch.Blame blame = blame(List.of(tests.split(" ")));

        assertThat(describe(blame)).isEqualTo(guilty);
        assertThat(String.join(", ", tried)).isEqualTo(trials);
    }

    @Test
    void aFarCauseTakesFewProcesses() throws IOException {
        List<String> tests = new ArrayList<>(
                IntStream.range(0, 1000).mapToObj(i -> "host" + i).toList());
        tests.set(300, "unchecked");
        tests.add("waits");

        assertThat(blame(tests).failure().name()).isEqualTo("unchecked");
        assertThat(tried).hasSizeLessThan(25);
    }

    private GpuFaultSearch.Blame blame(List<String> tests) throws IOException {
        List<TestResult> ran = tests.stream()
                .map(test -> result(test, test.equals(tests.get(tests.size() - 1))))
                .toList();
        return new GpuFaultSearch(this, Overrides.BLOCKING_CUDA).blame(ran, true);
    }

    @Override
    public List<TestResult> run(List<String> tests, Overrides overrides) {
        assertThat(overrides).isEqualTo(Overrides.BLOCKING_CUDA);
        tried.add(String.join(" ", tests));
        List<TestResult> results = new ArrayList<>();
        boolean broken = false;
        for (String test : tests) {
            broken |= List.of("own", "checked", "unchecked", "lost").contains(test)
                    || (test.equals("needsUnset") && tests.contains("sets"));
            results.add(result(
                    test, broken && (test.matches("own|checked|waits.*|needsUnset") || tests.equals(List.of("lost")))));
        }
        return results;
    }

    @Override
    public Optional<TestResult> diagnose(List<String> tests) {
        tried.add("sanitized " + String.join(" ", tests));
        return Optional.of(result("unchecked", true).withFinding(new Finding("write", null, null, null)))
                .filter(found -> tests.contains(found.name()));
    }

    private static TestResult result(String test, boolean fails) {
        return new TestResult(
                test,
                fails ? Outcome.FAILED : Outcome.PASSED,
                test.startsWith("slow") ? 20 : 0,
                fails ? "cudaErrorIllegalAddress" : "");
    }

    private static String describe(GpuFaultSearch.Blame blame) {
        Overrides needed = blame.failure().rerunWith();
        return blame.failure().name()
                + (needed == null ? "" : " " + String.join(" ", needed.options()))
                + (blame.after() == null ? "" : " after " + blame.after());
    }
}
