package gpufleet.model;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Outcome;
import gpufleet.model.ServerResult.Cell;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Failures that share a message.
 *
 * @param follows what all of them ran on, and no pass of the same tests did
 */
public record Kin(String message, List<TestId> tests, List<String> follows) {
    private static final Pattern NUMBER = Pattern.compile("0x\\p{XDigit}+|\\d+");
    private static final Pattern BARE = Pattern.compile("exit status \\d+|killed by [\\w ]+|");

    private record Sample(TestId id, Tested test, Cell cell) {
        List<String> name() {
            return List.of(id.suite(), id.name());
        }

        Map<String, String> traits() {
            List<Card> cards = cell.cardsOf(test);
            Map<String, String> traits = new LinkedHashMap<>();
            traits.put("GPU model", cards.stream().map(Card::model).distinct().collect(Collectors.joining(", ")));
            traits.put(
                    "driver",
                    cards.stream()
                            .flatMap(card -> Stream.ofNullable(card.driver()))
                            .distinct()
                            .collect(Collectors.joining(", ")));
            traits.put("backend", id.backend());
            return traits;
        }
    }

    /** The largest first. */
    public static List<Kin> in(RunResult run) {
        Map<String, List<Sample>> groups = new LinkedHashMap<>();
        samples(run, Outcome::failure)
                .forEach(failure -> groups.computeIfAbsent(
                                NUMBER.matcher(gist(failure.test())).replaceAll("#"), key -> new ArrayList<>())
                        .add(failure));
        Set<List<String>> failing =
                groups.values().stream().flatMap(List::stream).map(Sample::name).collect(Collectors.toSet());
        Map<List<String>, List<Sample>> passes = failing.isEmpty()
                ? Map.of()
                : samples(run, Outcome::pass)
                        .filter(pass -> failing.contains(pass.name()))
                        .collect(Collectors.groupingBy(Sample::name));
        return groups.values().stream()
                .sorted(Comparator.comparingInt(group -> -group.size()))
                .map(group -> new Kin(
                        gist(group.get(0).test()),
                        group.stream().map(Sample::id).toList(),
                        follows(
                                group,
                                group.stream()
                                        .map(Sample::name)
                                        .distinct()
                                        .flatMap(name -> passes.getOrDefault(name, List.of()).stream())
                                        .toList())))
                .toList();
    }

    /** A bare status says nothing, so the last line of the output speaks for it. */
    public static String gist(Tested test) {
        String first = test.message().lines().findFirst().orElse("");
        String tail = test.log() == null ? "" : test.log().tail().strip();
        return BARE.matcher(first).matches() && !tail.isEmpty() ? tail.substring(tail.lastIndexOf('\n') + 1) : first;
    }

    private static Stream<Sample> samples(RunResult run, Predicate<Outcome> wanted) {
        return run.servers().stream()
                .flatMap(server -> server.cells().stream()
                        .flatMap(cell -> cell.tests().stream()
                                .filter(test -> wanted.test(test.outcome()))
                                .map(test -> new Sample(TestId.of(server, test), test, cell))));
    }

    /** A card or a driver is named only against passes on the same backend: a pass on the CPU says nothing of them. */
    private static List<String> follows(List<Sample> failures, List<Sample> passes) {
        Set<String> backends =
                failures.stream().map(failure -> failure.id().backend()).collect(Collectors.toSet());
        List<String> follows = new ArrayList<>();
        failures.get(0).traits().forEach((trait, value) -> {
            Predicate<Sample> has = sample -> value.equals(sample.traits().get(trait));
            List<Sample> peers = passes.stream()
                    .filter(pass -> trait.equals("backend")
                            || backends.contains(pass.id().backend()))
                    .toList();
            if (!value.isEmpty()
                    && !peers.isEmpty()
                    && failures.stream().allMatch(has)
                    && peers.stream().noneMatch(has)) {
                follows.add("the " + trait + " " + value);
            }
        });
        return follows;
    }
}
