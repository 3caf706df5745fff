package gpufleet.agent.runner.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.json.JsonNames;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.ParsedOutput.Completion;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.TailBuffer;
import gpufleet.agent.runner.TestMetadata;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.util.AnsiEscapes;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.LineSplitter;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What our listeners inside pytest and JUnit write as they go, so that a crash loses nothing. A line has tabs between its
 * fields, in which backslash, tab and line ends are escaped:
 *
 * <pre>
 * begin
 * test    UNIT NAME LABEL...
 * whole   UNIT
 * problem MESSAGE
 * invalid MESSAGE
 * start   NAME
 * result  NAME OUTCOME SECONDS MESSAGE OUTPUT
 * end
 * </pre>
 */
public final class EventFile {
    private static final Pattern ESCAPE = Pattern.compile("\\\\(.)");

    private static final int CAPTURED_BYTES = 4096;

    private final Map<String, List<String>> units = new LinkedHashMap<>();
    private final Map<String, TestMetadata> metadata = new HashMap<>();
    private final List<String> running = new ArrayList<>();
    private final List<TestResult> results = new ArrayList<>();
    private final Set<String> wholeUnits = new HashSet<>();
    private String problem = "";
    private @Nullable String invalid;
    private int begins;
    private int ends;

    private EventFile() {}

    public static Path in(Path tempDir) {
        return tempDir.resolve("gpufleet-events");
    }

    /** Gives the listener its tests, escaped like its own lines. */
    public static Path writeWanted(Path tempDir, List<String> tests) throws IOException {
        return write(tempDir.resolve("gpufleet-wanted"), tests);
    }

    public static Path write(Path file, List<String> tests) throws IOException {
        List<String> lines = tests.stream()
                .map(test -> test.replace("\\", "\\\\")
                        .replace("\t", "\\t")
                        .replace("\n", "\\n")
                        .replace("\r", "\\r"))
                .toList();
        return Files.write(file, lines);
    }

    public static EventFile read(Path tempDir) throws IOException {
        EventFile events = new EventFile();
        if (Files.exists(in(tempDir))) {
            try (InputStream file = Files.newInputStream(in(tempDir))) {
                // Left open, which drops a last line that a crash cut short.
                file.transferTo(new LineSplitter(1 << 20, events::parseLine));
            }
        }
        return events;
    }

    public static Runner.Invocation invocation(String command, Path tempDir) {
        return new Runner.Invocation() {
            @Override
            public String command() {
                return command;
            }

            @Override
            public long progress() {
                return in(tempDir).toFile().length();
            }

            @Override
            public List<String> running() {
                try {
                    return EventFile.read(tempDir).running.stream().distinct().toList();
                } catch (IOException unreadable) {
                    return List.of();
                }
            }

            @Override
            public ParsedOutput finish(ExitStatus exit) throws IOException {
                return EventFile.read(tempDir).parsedOutput(capturedOutput(tempDir));
            }
        };
    }

    /** What a listener's framework was holding back when its process ended. */
    private static String capturedOutput(Path tempDir) throws IOException {
        TailBuffer output = new TailBuffer();
        try (Stream<Path> files = Files.list(tempDir)) {
            for (Path file : files.filter(
                            each -> String.valueOf(each.getFileName()).startsWith("gpufleet-output-"))
                    .sorted()
                    .toList()) {
                try (InputStream in = Files.newInputStream(file)) {
                    in.skipNBytes(Math.max(0, Files.size(file) - CAPTURED_BYTES));
                    output.add(new String(in.readNBytes(CAPTURED_BYTES), UTF_8));
                }
            }
        }
        return AnsiEscapes.strip(output.toString());
    }

    List<TestUnit> units(ExitStatus exit) throws IOException {
        if (!results.isEmpty()) {
            throw new IOException("the tests could not be listed: a line of the list cannot be read");
        }
        if (!problem.isEmpty() || ends == 0) {
            throw new IOException("the tests could not be listed: " + (problem.isEmpty() ? exit.describe() : problem));
        }
        return units.entrySet().stream()
                .map(unit -> new TestUnit(unit.getKey(), unit.getValue()))
                .toList();
    }

    boolean lists(String unit) {
        return units.containsKey(unit);
    }

    TestMetadata metadata(String test) {
        return metadata.getOrDefault(test, TestMetadata.NONE);
    }

    boolean isWhole(String unit) {
        return wholeUnits.contains(unit);
    }

    public ParsedOutput parsedOutput(String captured) {
        Completion reach =
                begins == 0 ? Completion.NOT_STARTED : ends < begins ? Completion.ABORTED : Completion.FINISHED;
        ParsedOutput usual =
                ParsedOutput.of(results, running.stream().distinct().toList(), reach);
        return new ParsedOutput(results, usual.running(), usual.completion(), usual.exitExplained(), invalid, captured);
    }

    static EventFile none() {
        return new EventFile();
    }

    private void parseLine(String line) {
        List<String> fields =
                Arrays.stream(line.split("\t", -1)).map(EventFile::unescape).toList();
        switch (fields.get(0) + "/" + Math.min(fields.size(), fields.get(0).equals("test") ? 3 : 7)) {
            case "begin/1" -> begins++;
            case "end/1" -> ends++;
            case "problem/2" -> problem = fields.get(1);
            case "invalid/2" -> invalid = fields.get(1);
            case "whole/2" -> wholeUnits.add(fields.get(1));
            case "start/2" -> running.add(fields.get(1));
            case "result/6" -> result(fields);
            case "test/3" -> {
                // Under MPI every rank lists, each in one piece.
                if (ends == 0) {
                    units.computeIfAbsent(fields.get(1), key -> new ArrayList<>())
                            .add(fields.get(2));
                    metadata.put(
                            fields.get(2),
                            new TestMetadata(fields.subList(3, fields.size()), null, Set.of(), false, null));
                }
            }
            default -> results.add(new TestResult("gpufleet", Outcome.NOT_RUN, 0, "the listener's file is damaged"));
        }
    }

    private void result(List<String> fields) {
        Outcome outcome = Arrays.stream(Outcome.values())
                .filter(known -> JsonNames.of(known).equals(fields.get(2)))
                .findFirst()
                .orElse(Outcome.NOT_RUN);
        double seconds = fields.get(3).matches("\\d{1,9}\\.\\d+") ? Double.parseDouble(fields.get(3)) : 0;
        running.remove(fields.get(1));
        results.add(new TestResult(fields.get(1), outcome, seconds, AnsiEscapes.strip(fields.get(4)), fields.get(5)));
    }

    private static String unescape(String field) {
        return ESCAPE.matcher(field).replaceAll(escape -> switch (escape.group(1)) {
            case "t" -> "\t";
            case "n" -> "\n";
            case "r" -> "\r";
            default -> "\\\\";
        });
    }
}
