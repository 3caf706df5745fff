package gpufleet.inquiry;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.inquiry.Trial.Answer;
import gpufleet.inquiry.Trial.Seen;
import gpufleet.model.News;
import gpufleet.model.Triaged;
import gpufleet.model.Triaged.Cause;
import gpufleet.report.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Tells the code from the machine: runs each failure again, and its last good commit, on the card on which it failed. */
public final class Triage {
    public static final int USUAL_TRIES = 5;

    private final Bench bench;
    private final int tries;

    public Triage(Bench bench, int tries) {
        this.bench = bench;
        this.tries = tries;
    }

    public List<Triaged> run(List<Case> cases, News news) throws IOException {
        Map<Case, Trial> atGood = trials(
                cases.stream()
                        .filter(each -> each.good() != null && !each.bad().equals(each.good()))
                        .toList(),
                each -> Objects.requireNonNull(each.good()));
        Map<Case, Trial> atBad = trials(cases, Case::bad);
        // The bad commit comes last, so that each checkout is left as the run left it.
        Map<Trial, Function<Tested, Seen>> seen =
                bench.run(Stream.concat(atGood.values().stream(), atBad.values().stream())
                        .distinct()
                        .toList());
        List<Triaged> found = new ArrayList<>();
        for (Case each : cases) {
            Seen bad = Objects.requireNonNull(seen.get(atBad.get(each))).apply(each.test());
            Trial earlier = atGood.get(each);
            Seen good = earlier == null
                    ? null
                    : Objects.requireNonNull(seen.get(earlier)).apply(each.test());
            found.add(conclude(each, bad, good, news));
        }
        return found;
    }

    /** One for each server, commit and set of cards, in the order of the commits so that each is built once. */
    private Map<Case, Trial> trials(List<Case> cases, Function<Case, String> commit) {
        Map<String, List<Case>> groups = cases.stream()
                .collect(Collectors.groupingBy(
                        each -> commit.apply(each) + " " + each.server().name() + Text.node(each.test()) + " "
                                + each.cards(),
                        TreeMap::new,
                        Collectors.toList()));
        Map<Case, Trial> trials = new LinkedHashMap<>();
        for (List<Case> group : groups.values()) {
            Case first = group.get(0);
            Trial trial = new Trial(
                    first.server(),
                    commit.apply(first),
                    group.stream().map(Case::test).toList(),
                    first.cards(),
                    tries);
            group.forEach(each -> trials.put(each, trial));
        }
        return trials;
    }

    /** @param good null if there is no other commit at which it passed */
    static Cause cause(Answer bad, @Nullable Answer good, boolean passedAtThisCommit) {
        if (bad == Answer.PASSES || bad == Answer.BOTH) {
            return Cause.FLAKY;
        } else if (bad != Answer.FAILS) {
            return Cause.UNCLEAR;
        }
        return passedAtThisCommit || good == Answer.FAILS
                ? Cause.MACHINE
                : good == Answer.PASSES ? Cause.CODE : Cause.UNCLEAR;
    }

    private static Triaged conclude(Case failure, Seen bad, @Nullable Seen good, News news) {
        String lastGood = failure.good();
        List<String> evidence = new ArrayList<>();
        String where = " on " + failure.server().name() + Text.node(failure.test())
                + (failure.cards().isEmpty() || failure.server().job().cluster() != null
                        ? ""
                        : ", card " + String.join(" ", failure.cards()));
        evidence.add("at " + Text.shortId(failure.bad()) + where + ", " + told(bad));
        if (lastGood == null) {
            evidence.add("no recorded run shows it passing there");
        } else {
            evidence.add(
                    good == null
                            ? "it passed at this very commit before"
                            : "at its last good commit " + Text.shortId(lastGood) + ", " + told(good));
        }
        news.machines().stream()
                .filter(drift -> drift.server().equals(failure.server().name()))
                .forEach(drift -> evidence.add("since run " + drift.since() + ", " + drift));
        return new Triaged(
                failure.id(),
                cause(
                        bad.answer(),
                        good == null ? null : good.answer(),
                        failure.bad().equals(lastGood)),
                evidence,
                null);
    }

    private static String told(Seen seen) {
        return switch (seen.answer()) {
            case PASSES -> "it passes " + seen.times() + " of " + seen.times() + " tries";
            case FAILS -> "it fails " + seen.times() + " of " + seen.times() + " tries";
            case BOTH -> "it both passes and fails";
            case ABSENT -> "it is skipped or not there";
            case DOES_NOT_BUILD, NO_ANSWER -> "it could not be run: " + seen.why();
        };
    }
}
