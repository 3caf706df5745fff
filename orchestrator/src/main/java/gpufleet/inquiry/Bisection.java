package gpufleet.inquiry;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.inquiry.Trial.Answer;
import gpufleet.inquiry.Trial.Seen;
import gpufleet.model.Commit;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.Triaged;
import gpufleet.report.Text;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;

/** Finds the first commit at which a test fails, on the server where it does and on the rest of its pool. */
public final class Bisection {
    /** Twice, so that a test that answers at random is likely to be caught at some step. */
    public static final int USUAL_TRIES = 2;

    private final Bench bench;
    private final Case failure;
    private final int tries;
    private final List<Assignment> servers = new ArrayList<>();

    /** A bisection that cannot come to an end. */
    public static final class Inconclusive extends Exception {
        Inconclusive(String why) {
            super(why);
        }
    }

    /** @param fleet the servers of the run in which it failed */
    public Bisection(Bench bench, Case failure, List<Assignment> fleet, int tries) {
        this.bench = bench;
        this.failure = failure;
        this.tries = tries;
        servers.add(failure.server());
        fleet.stream()
                .filter(other -> other.pool() != null
                        && other.pool().equals(failure.server().pool())
                        && !other.name().equals(failure.server().name()))
                .forEach(servers::add);
    }

    /** @param range what the bad commit has and the good one lacks, parents first */
    public Triaged.Culprit run(List<Commit> range, boolean checkEnds) throws IOException, Inconclusive {
        if (range.isEmpty()) {
            throw new Inconclusive("the good commit already holds the bad one");
        }
        if (checkEnds) {
            Seen good = ask(List.of(Objects.requireNonNull(failure.good()))).get(0);
            if (good.answer() != Answer.PASSES && good.answer() != Answer.ABSENT) {
                throw new Inconclusive("it does not pass at the good commit either"
                        + (good.why().isEmpty()
                                ? ", so look at the machine, or name an earlier one"
                                : ": " + good.why()));
            }
        }
        if (checkEnds || (servers.size() > 1 && range.size() > 2)) {
            keepThoseWhereItFails();
        } else {
            servers.subList(1, servers.size()).clear();
        }
        Suspects suspects = new Suspects(range);
        for (List<String> next = suspects.next(servers.size()); !next.isEmpty(); next = suspects.next(servers.size())) {
            step(suspects, next);
        }
        return new Triaged.Culprit(suspects.left());
    }

    /** A member on which the test passes would call every commit good. */
    private void keepThoseWhereItFails() throws IOException, Inconclusive {
        List<Seen> seen = ask(Collections.nCopies(servers.size(), failure.bad()));
        if (seen.get(0).answer() != Answer.FAILS) {
            throw new Inconclusive("it does not fail every time at " + Text.shortId(failure.bad())
                    + (seen.get(0).why().isEmpty()
                            ? "; 'triage' says whether it is flaky"
                            : ": " + seen.get(0).why()));
        }
        for (int i = seen.size() - 1; i > 0; i--) {
            if (seen.get(i).answer() != Answer.FAILS) {
                servers.remove(i);
            }
        }
    }

    private void step(Suspects suspects, List<String> commits) throws IOException, Inconclusive {
        List<Assignment> asked = List.copyOf(servers);
        List<Seen> seen = ask(commits);
        for (int i = 0; i < commits.size(); i++) {
            String commit = commits.get(i);
            switch (seen.get(i).answer()) {
                case PASSES, ABSENT -> suspects.good(commit);
                case FAILS -> suspects.bad(commit);
                case DOES_NOT_BUILD -> suspects.skip(commit);
                case BOTH ->
                    throw new Inconclusive("at " + Text.shortId(commit) + " it both passes and fails, so it is flaky");
                case NO_ANSWER -> servers.remove(asked.get(i));
            }
            bench.say(Text.shortId(commit) + ": "
                    + Text.spaced(seen.get(i).answer()).toLowerCase(Locale.ROOT)
                    + (seen.get(i).why().isEmpty() ? "" : " (" + seen.get(i).why() + ")"));
        }
        if (servers.isEmpty()) {
            List<Commit> left = suspects.left();
            throw new Inconclusive(seen.get(0).why() + "; " + left.size() + " commits are left, from "
                    + Text.shortId(left.get(0).id()) + " to "
                    + Text.shortId(left.get(left.size() - 1).id()));
        }
    }

    /** Each on the server of the same place. */
    private List<Seen> ask(List<String> commits) throws IOException {
        List<Trial> trials = new ArrayList<>();
        for (int i = 0; i < commits.size(); i++) {
            Assignment server = servers.get(i);
            trials.add(new Trial(
                    server,
                    commits.get(i),
                    List.of(failure.test()),
                    server.name().equals(failure.server().name()) ? failure.cards() : List.of(),
                    tries));
        }
        Map<Trial, Function<Tested, Seen>> seen = bench.run(trials);
        return trials.stream()
                .map(trial -> Objects.requireNonNull(seen.get(trial)).apply(failure.test()))
                .toList();
    }
}
