package gpufleet.report;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Usage;
import gpufleet.model.RunResult;
import gpufleet.model.ServerResult;
import gpufleet.model.ServerResult.Cell;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;

/** What ran on each card, and when. Each server goes by its own clock, from its first test. */
final class Timeline {
    /** Neighbours are drawn as one where they would be thinner than this part of the whole. */
    private static final int FINEST = 300;

    private Timeline() {}

    record Server(String server, double seconds, List<Lane> lanes) {}

    /** @param rows several where processes shared the card */
    record Lane(String card, List<List<Span>> rows) {}

    /** @param name of its first test or, if one failed, of that */
    record Span(double start, double end, String name, int tests, boolean failed) {
        Span join(Span next) {
            return new Span(
                    start,
                    Math.max(end, next.end),
                    next.failed && !failed ? next.name : name,
                    tests + next.tests,
                    failed || next.failed);
        }
    }

    static List<Server> of(RunResult run) {
        return run.servers().stream()
                .map(Timeline::of)
                .filter(server -> !server.lanes().isEmpty())
                .toList();
    }

    private static Server of(ServerResult server) {
        long zero = server.tests().stream()
                .flatMap(test -> Stream.ofNullable(test.usage()))
                .mapToLong(Usage::began)
                .min()
                .orElse(0);
        Map<String, Map<Integer, Span>> cards = new TreeMap<>();
        double whole = 0;
        for (Cell cell : server.cells()) {
            for (Tested test : cell.tests()) {
                Usage usage = test.usage();
                if (usage != null) {
                    double start = (usage.began() - zero) / 1000.0;
                    Span span = new Span(
                            start,
                            start + usage.seconds(),
                            test.name(),
                            1,
                            test.outcome().failure());
                    whole = Math.max(whole, span.end());
                    lanes(cell, test, usage)
                            .forEach(card -> cards.computeIfAbsent(card, none -> new HashMap<>())
                                    .merge(usage.process(), span, Span::join));
                }
            }
        }
        double thinnest = whole / FINEST;
        return new Server(
                server.name(),
                whole,
                cards.entrySet().stream()
                        .map(card ->
                                new Lane(card.getKey(), rows(card.getValue().values(), thinnest)))
                        .toList());
    }

    private static List<String> lanes(Cell cell, Tested test, Usage usage) {
        String node = usage.node() == null ? "" : usage.node() + ": ";
        return usage.cards().isEmpty()
                ? List.of(node + (cell.cards().isEmpty() ? "no card" : cell.hardware()))
                : cell.cardsOf(test).stream()
                        .map(card -> node + card.model() + " " + card.uuid())
                        .toList();
    }

    private static List<List<Span>> rows(Collection<Span> spans, double thinnest) {
        List<List<Span>> rows = new ArrayList<>();
        for (Span span :
                spans.stream().sorted(Comparator.comparingDouble(Span::start)).toList()) {
            List<Span> row = rows.stream()
                    .filter(each -> each.get(each.size() - 1).end() <= span.start() + 0.005)
                    .findFirst()
                    .orElse(null);
            if (row == null) {
                rows.add(new ArrayList<>(List.of(span)));
            } else if (span.end() - row.get(row.size() - 1).start() < thinnest) {
                row.add(row.remove(row.size() - 1).join(span));
            } else {
                row.add(span);
            }
        }
        return rows;
    }
}
