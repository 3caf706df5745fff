package gpufleet.report;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Words;
import gpufleet.model.Kin;
import gpufleet.model.News;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import gpufleet.model.ServerResult.Problem;
import gpufleet.model.Story;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The data of a run's page. run.js draws it. */
public final class HtmlReport {
    private static final int MOST_NEWS = 1_000;
    private static final int MOST_WITH_OUTPUT = 2_000;
    private static final int LOG_BYTES = 64 << 10;
    private static final int ALL_LOG_BYTES = 4 << 20;

    private final Story story;
    private final RunResult run;
    private final Rerun rerun;
    private final Summary.Places files;
    private final Map<Path, Integer> logPlaces = new HashMap<>();
    private final List<String> logs = new ArrayList<>();
    private int logBytes;
    private int withOutput;

    record Data(
            String run,
            String verdict,
            String source,
            @Nullable String commit,
            double seconds,
            Map<Outcome, Long> counts,
            @Nullable String since,
            List<Change> news,
            List<String> notes,
            List<Group> groups,
            List<String> logs,
            List<Machine> machines,
            Grid grid,
            List<Timeline.Server> timeline,
            List<Measured> figures) {}

    record Change(String title, Tone tone, int count, List<String> items) {}

    record Group(String heading, List<Trouble> members) {}

    /** @param log its place among the logs */
    record Trouble(
            String label,
            String where,
            String name,
            String message,
            String output,
            @Nullable Integer log,
            String rerun,
            String age,
            String cause,
            List<String> evidence) {}

    record Machine(
            String server,
            String backend,
            String state,
            Tone tone,
            String hardware,
            @Nullable String toolkit,
            List<Card> cards) {}

    record Measured(String where, Figure figure, String change, boolean failed) {}

    private HtmlReport(Story story, Rerun rerun, Summary.Places files) {
        this.story = story;
        this.run = story.result();
        this.rerun = rerun;
        this.files = files;
    }

    public static void write(Story story, Rerun rerun, Summary.Places files, OutputStream out) throws IOException {
        Page.write("run", new HtmlReport(story, rerun, files).data(), out);
    }

    private Data data() throws IOException {
        List<String> notes = new ArrayList<>(run.plan().notes());
        List<Machine> machines = new ArrayList<>();
        List<Measured> figures = new ArrayList<>();
        for (ServerResult server : run.servers()) {
            server.notices().forEach(notice -> notes.add(server.name() + ": " + notice));
            for (Cell cell : server.cells()) {
                Matrix.Entry entry = Matrix.entry(server, cell.backend());
                machines.add(new Machine(
                        server.name(),
                        cell.backend(),
                        entry.text(),
                        entry.tone(),
                        cell.hardware(),
                        cell.toolkit(),
                        cell.cards()));
                cell.tests()
                        .forEach(test -> test.figures()
                                .forEach(figure -> figures.add(new Measured(
                                        where(server, test),
                                        figure,
                                        figure.change(),
                                        test.outcome().failure()))));
            }
        }
        List<Change> news = NewsText.sections(story.news(), story.triage()).stream()
                .map(section -> new Change(
                        section.title(),
                        section.tone(),
                        section.items().size(),
                        section.items().stream().limit(MOST_NEWS).toList()))
                .toList();
        return new Data(
                run.plan().run(),
                run.verdict().toString(),
                PlanText.source(run.plan()),
                run.commit(),
                run.seconds(),
                Matrix.counts(run.tests()),
                story.news().since(),
                news,
                notes,
                groups(),
                logs,
                machines,
                Grid.of(run),
                Timeline.of(run),
                figures);
    }

    /** Problems first, then the groups that hold a new failure. */
    private List<Group> groups() throws IOException {
        List<Trouble> problems = new ArrayList<>();
        Map<TestId, Map.Entry<ServerResult, Tested>> troubled = new LinkedHashMap<>();
        for (ServerResult server : run.servers()) {
            for (Problem problem : server.problems()) {
                problems.add(new Trouble(
                        problem.status() == null ? "problem" : Text.spaced(problem.status()),
                        server.name(),
                        "",
                        problem.message(),
                        problem.log() == null ? "" : problem.log().tail(),
                        log(server, problem.log()),
                        problem.failure() ? rerun.build(run.plan(), server.name()) : "",
                        "",
                        "",
                        List.of()));
            }
            server.tests().stream()
                    .filter(test -> test.outcome().failure() || test.outcome() == Outcome.FLAKY)
                    .forEach(test -> troubled.put(TestId.of(server, test), Map.entry(server, test)));
        }
        run.doubts()
                .forEach(doubt ->
                        problems.add(new Trouble("problem", "this run", "", doubt, "", null, "", "", "", List.of())));
        Map<TestId, String> ages = story.news().failures().stream()
                .collect(Collectors.toMap(
                        News.Failure::test,
                        failure -> failure.isNew() ? "new" : "since run " + failure.failingSince()));
        List<Kin> kins = new ArrayList<>(Kin.in(run));
        kins.sort(Comparator.comparing(kin -> kin.tests().stream().noneMatch(test -> "new".equals(ages.get(test)))));

        List<Group> groups = new ArrayList<>(
                List.of(new Group(Text.count(problems.size(), "problem") + " outside the tests", problems)));
        Map<TestId, Triaged> triage = story.triageByTest();
        for (Kin kin : kins) {
            List<Trouble> members = new ArrayList<>();
            for (TestId id : kin.tests()) {
                Map.Entry<ServerResult, Tested> found = troubled.remove(id);
                if (found != null) {
                    members.add(trouble(found.getKey(), found.getValue(), ages.getOrDefault(id, ""), triage.get(id)));
                }
            }
            groups.add(new Group(NewsText.heading(kin), members));
        }
        List<Trouble> retried = new ArrayList<>();
        for (Map.Entry<ServerResult, Tested> flaky : troubled.values()) {
            retried.add(trouble(flaky.getKey(), flaky.getValue(), "", null));
        }
        groups.add(new Group(Text.count(retried.size(), "test") + " needed a retry", retried));
        return groups.stream().filter(group -> !group.members().isEmpty()).toList();
    }

    private Trouble trouble(ServerResult server, Tested test, String age, @Nullable Triaged triaged)
            throws IOException {
        Log log = ++withOutput > MOST_WITH_OUTPUT ? null : test.log();
        return new Trouble(
                test.outcome().toString(),
                where(server, test),
                test.name(),
                test.message(),
                log == null ? "" : log.tail(),
                log(server, log),
                rerun.test(run.plan(), server.name(), test),
                age,
                triaged == null ? "" : Words.of(triaged.cause()),
                triaged == null ? List.of() : NewsText.evidence(triaged));
    }

    private static String where(ServerResult server, Tested test) {
        return server.name() + Text.node(test) + " " + test.backend() + "/" + test.suite();
    }

    /** The end of a log that says more than its tail, while the page has room. */
    private @Nullable Integer log(ServerResult server, @Nullable Log log) throws IOException {
        Path file = log == null ? null : files.log(server.name(), log);
        if (log == null || file == null || file.toFile().length() <= log.tail().getBytes(UTF_8).length + 2) {
            return null;
        }
        if (!logPlaces.containsKey(file) && logBytes < ALL_LOG_BYTES) {
            long cut = Math.max(0, Files.size(file) - LOG_BYTES);
            try (InputStream in = Files.newInputStream(file)) {
                in.skipNBytes(cut);
                byte[] end = in.readAllBytes();
                logBytes += end.length;
                logPlaces.put(file, logs.size());
                logs.add((cut > 0 ? "[the first " + cut + " bytes are in " + file + "]\n" : "")
                        + new String(end, UTF_8));
            }
        }
        return logPlaces.get(file);
    }
}
