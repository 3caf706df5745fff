package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.history.History;
import gpufleet.inquiry.Bench;
import gpufleet.inquiry.Bisection;
import gpufleet.inquiry.Case;
import gpufleet.model.BadUsage;
import gpufleet.model.Commit;
import gpufleet.model.NearMiss;
import gpufleet.model.News;
import gpufleet.model.RunResult;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import gpufleet.model.Verdict;
import gpufleet.plan.Manner;
import gpufleet.plan.Request;
import gpufleet.report.PlanText;
import gpufleet.report.Screen;
import gpufleet.report.Text;
import gpufleet.run.Errand;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
        name = "bisect",
        description =
                "Find the first commit at which a test fails, on the server where it does. Exits 3 if there is no one answer.")
final class BisectCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Parameters(paramLabel = "TEST", description = "A test's name, or a pattern that matches one failing test.")
    private String test = "";

    @Option(
            names = "--good",
            paramLabel = "REF",
            description = "A commit at which it passes. Default: where it last passed on that server.")
    private @Nullable String good;

    @Option(
            names = "--bad",
            paramLabel = "REF",
            description = "A commit at which it fails. Default: the latest run's if it failed there, else BRANCH.")
    private @Nullable String bad;

    @Option(names = "--server", paramLabel = "NAME", description = "Where, if it fails on several.")
    private @Nullable String server;

    @Option(names = "--backend", paramLabel = "NAME", description = "On which backend, if it fails on several.")
    private @Nullable String backend;

    @Option(
            names = "--repeat",
            paramLabel = "N",
            description = "How often to run it at each commit. Default: ${DEFAULT-VALUE}.")
    private int tries = Bisection.USUAL_TRIES;

    @Override
    public Integer call() throws IOException {
        RunCommand.checkRange("--repeat", tries, 1);
        String knownGood = good == null ? null : workspace.fork().pin(good).commit();
        RunRecord run = workspace
                .store()
                .latest(plan -> plan.goal() == Goal.TEST && bad == null, any -> true)
                .orElse(null);
        List<Case> failures = run == null
                ? List.of()
                : failures(run.result(), workspace.story(run, run.result()).news());
        boolean recorded = !failures.isEmpty();
        if (run == null || !recorded) {
            run = runNow();
            failures = failures(run.result(), News.NONE);
        }
        if (failures.isEmpty()) {
            workspace
                    .summary(run, run.result(), new Screen(workspace.out(), null))
                    .printTrouble();
            workspace
                    .out()
                    .println(Text.line("'" + test + "' does not fail on any server at " + PlanText.source(run.plan())
                            + ", so there is nothing to bisect."));
            return run.cancelAsked() ? Verdict.CANCELLED.exit() : Verdict.INCOMPLETE.exit();
        }
        Case failure = theOne(failures);
        String from = knownGood != null ? knownGood : failure.good() != null ? failure.good() : lastGood(failure.id());
        return bisect(run, failure.between(from, failure.bad()));
    }

    private int bisect(RunRecord run, Case failure) throws IOException {
        String from = Objects.requireNonNull(failure.good());
        List<Commit> range = workspace.fork().between(from, run.plan().pinOf(failure.bad()));
        workspace
                .out()
                .println(Text.line("bisecting " + failure.id() + ": " + Text.count(range.size(), "commit") + " after "
                        + Text.shortId(from)));
        Bench bench = workspace.bench(run.plan(), workspace.out()::println);
        try {
            Triaged.Culprit culprit = new Bisection(bench, failure, run.plan().servers(), tries).run(range, true);
            workspace
                    .out()
                    .println("\nThe checkouts are left where the search ended; the next run moves them.\n"
                            + Text.line(StringUtils.capitalize(culprit.toString())));
            run.addTriage(List.of(new Triaged(
                    failure.id(),
                    Triaged.Cause.CODE,
                    List.of("bisected from " + Text.shortId(from) + " on "
                            + failure.server().name()),
                    culprit)));
            return culprit.suspects().size() == 1 ? 0 : Verdict.INCOMPLETE.exit();
        } catch (Bisection.Inconclusive e) {
            workspace.out().println(Text.line("No answer: " + e.getMessage()));
            return (bench.whyStopped().isPresent() ? Verdict.CANCELLED : Verdict.INCOMPLETE).exit();
        }
    }

    /** To see where it fails. */
    private RunRecord runNow() throws IOException {
        Request request = new Request(
                Goal.TEST,
                Stream.ofNullable(server).toList(),
                Stream.ofNullable(backend).toList(),
                List.of(),
                List.of(test),
                List.of(),
                true,
                List.of(),
                false,
                Manner.USUAL);
        RunRecord run = workspace.store().trials().create(Targets.at(bad).plan(workspace, request, new TestChoice()));
        new Attendance(workspace, run, new Screen(workspace.out(), null)).drive(Errand.FINISH);
        return run;
    }

    private List<Case> failures(RunResult result, News news) {
        List<Case> here = Case.in(result, news).stream()
                .filter(failure -> (server == null
                                || server.equals(failure.server().name()))
                        && (backend == null || backend.equals(failure.id().backend())))
                .toList();
        List<TestPattern> pattern = TestPattern.among(
                here.stream().map(failure -> failure.id().name()).collect(Collectors.toSet()), List.of(test));
        return here.stream()
                .filter(failure -> TestPattern.anyMatches(pattern, failure.id().name()))
                .toList();
    }

    /** Of its places, one with a known good commit, and then a pool, where the search is quicker. */
    private Case theOne(List<Case> failures) {
        List<String> names =
                failures.stream().map(failure -> failure.id().name()).distinct().toList();
        if (names.size() > 1) {
            throw new BadUsage("'" + test + "' matches " + names.size() + " failing tests" + NearMiss.hint("", names));
        }
        return Collections.min(
                failures,
                Comparator.comparing((Case failure) -> failure.good() == null)
                        .thenComparing(failure -> failure.server().pool() == null));
    }

    private String lastGood(TestId id) throws IOException {
        try (History history = History.open(workspace.store(), null)) {
            return history.past(id, Integer.MAX_VALUE, false).stream()
                    .filter(entry -> entry.outcome().pass() && !entry.commit().isEmpty())
                    .map(History.Entry::commit)
                    .reduce((earlier, later) -> later)
                    .orElseThrow(() ->
                            new BadUsage("no recorded run shows " + id + " passing; name a good commit with --good"));
        }
    }
}
