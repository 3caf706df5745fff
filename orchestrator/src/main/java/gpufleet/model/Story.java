package gpufleet.model;

import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A run with all that is known round it. The summary, the notice and the page are made from this. */
public record Story(RunResult result, News news, List<Triaged> triage) {
    public Map<TestId, Triaged> triageByTest() {
        return triage.stream().collect(Collectors.toMap(Triaged::test, each -> each, (first, second) -> second));
    }
}
