package gpufleet.inquiry;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.model.News;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.TestId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * A failure to be looked into.
 *
 * @param server the part in the run of the server on which it failed
 * @param bad the commit at which it did
 * @param good the commit at which it last passed there, if that is known
 */
public record Case(
        TestId id,
        Assignment server,
        Tested test,
        String bad,
        @Nullable String good,
        boolean isNew) {
    public static List<Case> in(RunResult run, News news) {
        Map<TestId, News.Failure> failures =
                news.failures().stream().collect(Collectors.toMap(News.Failure::test, failure -> failure));
        List<Case> cases = new ArrayList<>();
        for (ServerResult server : run.servers()) {
            Assignment part = run.plan().servers().stream()
                    .filter(each -> each.name().equals(server.name()))
                    .findFirst()
                    .orElseThrow();
            String commit = server.commit();
            for (Tested test : server.tests()) {
                if (test.outcome().failure() && commit != null) {
                    TestId id = TestId.of(server, test);
                    News.Failure known = failures.getOrDefault(id, new News.Failure(id, null, null));
                    cases.add(new Case(
                            id,
                            part,
                            test,
                            commit,
                            known.good() == null ? null : known.good().commit(),
                            known.isNew()));
                }
            }
        }
        return cases;
    }

    public Case between(String otherGood, String otherBad) {
        return new Case(id, server, test, otherBad, otherGood, isNew);
    }

    List<String> cards() {
        return test.usage() == null ? List.of() : test.usage().cards();
    }
}
