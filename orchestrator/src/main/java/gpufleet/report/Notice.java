package gpufleet.report;

import gpufleet.model.Kin;
import gpufleet.model.RunResult;
import gpufleet.model.Story;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.StringUtils;

/** A nightly run in a few lines, for mail or chat. Its first line can serve as a subject. */
public final class Notice {
    private static final int MOST = 8;
    private static final int WIDEST = 400;

    private Notice() {}

    public static String of(Story story, Path page) {
        RunResult run = story.result();
        List<String> problems = new ArrayList<>();
        run.servers()
                .forEach(server ->
                        server.problems().forEach(problem -> problems.add(server.name() + ": " + problem.message())));
        problems.addAll(run.doubts());
        Stream<String> changes = NewsText.sections(story.news(), List.of()).stream()
                .filter(section -> !section.noun().isEmpty())
                .map(section -> section.items().size() + " " + section.noun());
        String gist = Stream.concat(
                        changes,
                        problems.isEmpty() ? Stream.empty() : Stream.of(Text.count(problems.size(), "problem")))
                .collect(Collectors.joining(", "));

        List<String> lines = new ArrayList<>(List.of(
                Text.label(run.verdict()) + ": " + (gist.isEmpty() ? "no change" : gist) + " ("
                        + PlanText.source(run.plan()) + ")",
                ""));
        lines.addAll(NewsText.lines(story.news(), story.triage(), MOST, Screen.NOWHERE));
        if (!problems.isEmpty()) {
            lines.add("Problems (" + problems.size() + "):");
            problems.stream().limit(MOST).forEach(problem -> lines.add("    " + problem));
        }
        Kin.in(run).stream()
                .filter(kin -> kin.tests().size() > 1 || !kin.follows().isEmpty())
                .limit(3)
                .forEach(kin -> lines.add(NewsText.heading(kin)));
        lines.addAll(List.of("", Summary.totals(run)));
        return lines.stream()
                        .map(Text::line)
                        .map(line -> StringUtils.abbreviate(line, WIDEST) + "\n")
                        .collect(Collectors.joining())
                + Text.line("Report: " + page) + "\n";
    }
}
