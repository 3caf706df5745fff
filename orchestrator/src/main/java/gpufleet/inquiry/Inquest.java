package gpufleet.inquiry;

import gpufleet.model.BadUsage;
import gpufleet.model.Commit;
import gpufleet.model.Kin;
import gpufleet.model.Plan;
import gpufleet.model.Story;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import gpufleet.source.ForkRepository;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Triages a run's new failures, and then bisects those that are the code's, until its bench is stopped. */
public final class Inquest {
    private final Bench bench;
    private final Story story;
    private final ForkRepository fork;

    public Inquest(Bench bench, Story story, ForkRepository fork) {
        this.bench = bench;
        this.story = story;
        this.fork = fork;
    }

    public List<Triaged> run() throws IOException {
        List<Case> cases = Case.in(story.result(), story.news()).stream()
                .filter(Case::isNew)
                .toList();
        Map<TestId, Triaged> found = new LinkedHashMap<>();
        new Triage(bench, Triage.USUAL_TRIES).run(cases, story.news()).forEach(each -> found.put(each.test(), each));
        Map<TestId, Case> ofCode = cases.stream()
                .filter(each -> Objects.requireNonNull(found.get(each.id())).cause() == Triaged.Cause.CODE)
                .collect(Collectors.toMap(Case::id, each -> each));
        // One of each kind, the commonest first: failures with one message tend to have one cause.
        for (Kin kin : Kin.in(story.result())) {
            Optional<Case> first = kin.tests().stream()
                    .flatMap(test -> Stream.ofNullable(ofCode.get(test)))
                    .findFirst();
            if (first.isPresent()) {
                found.put(
                        first.get().id(),
                        bisect(
                                first.get(),
                                Objects.requireNonNull(found.get(first.get().id()))));
            }
        }
        return List.copyOf(found.values());
    }

    private Triaged bisect(Case failure, Triaged known) {
        Plan plan = story.result().plan();
        try {
            List<Commit> range = fork.between(Objects.requireNonNull(failure.good()), plan.pinOf(failure.bad()));
            return known.with(
                    new Bisection(bench, failure, plan.servers(), Bisection.USUAL_TRIES).run(range, false), List.of());
        } catch (Bisection.Inconclusive | IOException | BadUsage e) {
            return known.with(null, List.of("the bisection did not end: " + e.getMessage()));
        }
    }
}
