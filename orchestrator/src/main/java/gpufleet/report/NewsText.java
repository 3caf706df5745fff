package gpufleet.report;

import gpufleet.agent.protocol.Words;
import gpufleet.model.Kin;
import gpufleet.model.News;
import gpufleet.model.RunResult;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What changed, and what was found out about it, in the words that the console, the notice and the page share. */
public final class NewsText {
    private NewsText() {}

    /** @param noun for a count of its items, as in "2 fixed" */
    record Section(String title, String noun, Tone tone, List<String> items) {}

    /** Those that have items, the most pressing first. */
    static List<Section> sections(News news, List<Triaged> triage) {
        Map<TestId, Triaged> known = triage.stream().collect(Collectors.toMap(Triaged::test, each -> each));
        Function<Boolean, List<String>> failures = isNew -> news.failures().stream()
                .filter(failure -> failure.isNew() == isNew)
                .map(failure -> failure.test()
                        + (isNew ? "" : " (since run " + failure.failingSince() + ")")
                        + finding(known.get(failure.test())))
                .toList();
        return Stream.of(
                        new Section("New failures", "newly failing", Tone.BAD, failures.apply(true)),
                        new Section(
                                "Machines that changed",
                                "changed in the machines",
                                Tone.DOUBT,
                                news.machines().stream()
                                        .map(drift -> drift + " (since run " + drift.since() + ")")
                                        .toList()),
                        new Section("Fixed", "fixed", Tone.GOOD, names(news.fixed())),
                        new Section("Passed before, skipped now", "newly skipped", Tone.DOUBT, names(news.skipped())),
                        new Section("Vanished", "vanished", Tone.DOUBT, names(news.vanished())),
                        new Section("Still failing", "still failing", Tone.BAD, failures.apply(false)),
                        new Section("Ran on no server", "", Tone.QUIET, news.nowhere()))
                .filter(section -> !section.items().isEmpty())
                .toList();
    }

    /** @param most items of each kind */
    public static List<String> lines(News news, List<Triaged> triage, int most, Screen screen) {
        List<String> lines = new ArrayList<>();
        if (news.since() != null) {
            lines.add((news.hasChanges() ? "Changes" : "No change") + " since run " + news.since());
        }
        for (Section section : sections(news, triage)) {
            lines.add(screen.paint(
                    section.tone(), section.title() + " (" + section.items().size() + "):"));
            section.items().stream().limit(most).forEach(item -> lines.add("    " + Text.line(item)));
            if (section.items().size() > most) {
                lines.add("    and " + (section.items().size() - most) + " more");
            }
        }
        return lines;
    }

    /** Each failure with its evidence, in groups that share a message. */
    public static List<String> triage(RunResult run, List<Triaged> triage, Screen screen) {
        Map<TestId, Triaged> known = triage.stream().collect(Collectors.toMap(Triaged::test, each -> each));
        List<String> lines = new ArrayList<>();
        for (Kin kin : Kin.in(run)) {
            List<Triaged> members = kin.tests().stream()
                    .flatMap(test -> Stream.ofNullable(known.get(test)))
                    .toList();
            if (!members.isEmpty()) {
                lines.add("");
                lines.add(screen.paint(Tone.STRONG, Text.line(heading(kin))));
            }
            for (Triaged member : members) {
                lines.add("  "
                        + screen.paint(
                                member.cause() == Triaged.Cause.CODE ? Tone.BAD : Tone.DOUBT,
                                Text.pad(member.cause().name(), 8))
                        + Text.line(member.test().toString()));
                evidence(member).forEach(fact -> lines.add(" ".repeat(10) + Text.line(fact)));
            }
        }
        return lines;
    }

    static String heading(Kin kin) {
        return Text.count(kin.tests().size(), "failure")
                + (kin.follows().isEmpty() ? "" : ", following " + String.join(" and ", kin.follows())) + ": "
                + kin.message();
    }

    static List<String> evidence(Triaged triaged) {
        return Stream.concat(Stream.ofNullable(triaged.culprit()).map(Object::toString), triaged.evidence().stream())
                .toList();
    }

    private static String finding(@Nullable Triaged triaged) {
        return triaged == null
                ? ""
                : " [" + Words.of(triaged.cause()) + (triaged.culprit() == null ? "" : ": " + triaged.culprit()) + "]";
    }

    private static List<String> names(List<TestId> tests) {
        return tests.stream().map(TestId::toString).toList();
    }
}
