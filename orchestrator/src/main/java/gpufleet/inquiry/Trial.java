package gpufleet.inquiry;

import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Job.Source;
import gpufleet.agent.protocol.Json;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import gpufleet.model.ServerResult;
import gpufleet.plan.Unfinished;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Some tests, to be run again at one commit.
 *
 * @param server its part in the run in which they failed, with the recipe as it was then
 * @param cards those to use; empty for any that the server may use
 * @param tries how often each test is run, unless it gives both answers before that
 */
public record Trial(Assignment server, String commit, List<Tested> tests, List<String> cards, int tries) {
    public enum Answer {
        PASSES,
        FAILS,
        BOTH,
        /** The commit lacks the test, or skips it. */
        ABSENT,
        DOES_NOT_BUILD,
        NO_ANSWER
    }

    /** @param why for an answer that is none */
    public record Seen(Answer answer, String why, int times) {
        Seen(Answer answer, String why) {
            this(answer, why, 0);
        }
    }

    Plan plan(Plan original, String run) {
        Pin pin = original.pinOf(commit);
        boolean sent = pin.worktree() != null
                || (original.fork().onThisMachine() && !server.address().local());
        Job job = server.job();
        Recipe all = job.recipe();
        Cluster cluster = job.cluster();
        // Slurm can be asked for a node, but not for a card.
        List<String> sameNode = Stream.ofNullable(tests.get(0).usage())
                .flatMap(usage -> Stream.ofNullable(usage.node()))
                .map(node -> "--nodelist=" + node)
                .toList();
        Recipe recipe = new Recipe(
                all.setup(),
                all.build(),
                all.backends().stream()
                        .filter(backend ->
                                tests.stream().anyMatch(test -> test.backend().equals(backend.name())))
                        .toList(),
                all.suites().stream()
                        .filter(suite ->
                                tests.stream().anyMatch(test -> test.suite().equals(suite.name())))
                        .map(suite -> suite.with(suite.policy().forTrial(tries - 1)))
                        .toList());
        Choice choice = new Choice(
                List.of(),
                List.of(),
                true,
                null,
                tests.stream().map(Unfinished::part).distinct().toList());
        Job again = new Job(
                Json.FORMAT,
                run,
                Goal.TEST,
                new Source(original.fork().location(), pin.ref(), commit, sent),
                cards.isEmpty() || cluster != null
                        ? job.machine()
                        : job.machine().withCards(cards),
                recipe,
                List.of(),
                choice,
                new Job.Mode(tries, false, job.mode().seed()),
                Map.of(),
                Map.of(),
                Map.of(),
                cluster == null ? null : cluster.with(1, sameNode));
        return new Plan(
                Json.FORMAT,
                run,
                Goal.TEST,
                original.fork(),
                pin,
                choice,
                List.of(),
                List.of(),
                List.of(server.alone(again)),
                original.scope());
    }

    static Seen seen(ServerResult server, Tested asked) {
        if (server.status() == Status.BUILD_FAILED || server.status() == Status.SETUP_FAILED) {
            return new Seen(Answer.DOES_NOT_BUILD, server.problems().get(0).message());
        }
        // What went wrong round a unit's tests has no entry once it is mended.
        boolean wholeUnit = Unfinished.part(asked).test() == null;
        List<Tested> suite = server.tests().stream()
                .filter(test ->
                        test.backend().equals(asked.backend()) && test.suite().equals(asked.suite()))
                .toList();
        Tested test = suite.stream()
                .filter(each -> each.name().equals(asked.name()))
                .findFirst()
                .or(() -> suite.stream()
                        .filter(each -> each.unit().equals(asked.unit())
                                && each.outcome().pass()
                                && (wholeUnit || TestPattern.within(asked.name(), each.name())))
                        .findFirst())
                .orElse(null);
        if (server.status() != Status.OK) {
            return new Seen(Answer.NO_ANSWER, server.problems().get(0).message());
        } else if (test == null) {
            return server.problems().stream()
                    .filter(problem -> problem.log() != null)
                    .findFirst()
                    .map(listing -> new Seen(Answer.DOES_NOT_BUILD, listing.message()))
                    .orElse(new Seen(Answer.ABSENT, ""));
        }
        return switch (test.outcome()) {
            case PASSED -> new Seen(Answer.PASSES, "", test.attempts());
            case FLAKY -> new Seen(Answer.BOTH, "");
            case FAILED, CRASHED, TIMEOUT, XFAIL ->
                new Seen(Boolean.TRUE.equals(test.passedBefore()) ? Answer.BOTH : Answer.FAILS, "", test.attempts());
            case SKIPPED, UNSUPPORTED -> new Seen(Answer.ABSENT, "");
            case NOT_RUN -> new Seen(Answer.DOES_NOT_BUILD, test.message());
        };
    }
}
