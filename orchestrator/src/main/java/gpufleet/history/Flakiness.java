package gpufleet.history;

import gpufleet.agent.protocol.Outcome;
import gpufleet.model.TestId;
import gpufleet.model.Trends;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** What one test's past says of its steadiness. A test that fails night after night is broken, and not flaky. */
final class Flakiness {
    private Flakiness() {}

    static Trends.Flaky of(TestId test, List<History.Entry> all) {
        List<History.Entry> past = all.stream()
                .filter(entry -> entry.outcome().pass() || entry.outcome().failure())
                .toList();
        Set<String> passedAt = past.stream()
                .filter(entry -> entry.outcome().pass())
                .map(History.Entry::commit)
                .collect(Collectors.toSet());
        int retried = 0;
        int contradicted = 0;
        int lone = 0;
        for (int i = 0; i < past.size(); i++) {
            History.Entry entry = past.get(i);
            // What triage has put down to the code or the machine is explained.
            boolean mended = entry.outcome().failure()
                    && !entry.cause().matches("code|machine")
                    && i + 1 < past.size()
                    && past.get(i + 1).outcome().pass();
            if (entry.outcome() == Outcome.FLAKY) {
                retried++;
            } else if (entry.cause().equals("flaky") || (mended && passedAt.contains(entry.commit()))) {
                contradicted++;
            } else if (mended && i > 0 && past.get(i - 1).outcome().pass()) {
                lone++;
            }
        }
        return new Trends.Flaky(test, past.size(), retried, contradicted, lone);
    }
}
