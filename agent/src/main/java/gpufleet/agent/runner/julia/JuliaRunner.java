package gpufleet.agent.runner.julia;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.ParsedOutput;
import gpufleet.agent.runner.ParsedOutput.Completion;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.runner.support.RunnerOptions;
import gpufleet.agent.util.ExitStatus;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Julia's Test sets, from the tables that it prints. A script that can list its entries gets a process for each. */
public final class JuliaRunner implements Runner {
    private static final Pattern SCRIPT = Pattern.compile("[^\\s\"']+\\.jl\\b");

    private static final Pattern STOP = Pattern.compile("^in expression starting at ([^\\p{Cc}]+):(\\d{1,9})$");
    private static final int MAX_STOPS = 20;

    private final RunnerOptions options;
    private List<String> entries = List.of();

    public JuliaRunner(RunnerOptions options) {
        this.options = options;
    }

    /** A script that does not know the option would run all its tests. */
    @Override
    public Optional<String> listCommand(Path tempDir) throws IOException {
        Matcher script = SCRIPT.matcher(options.command(List.of()));
        while (script.find()) {
            Path file = options.dir().resolve(script.group());
            String source = source(file);
            if (source.contains("--list") || source.contains("ParallelTestRunner")) {
                return Optional.of(options.wrappedToList(options.command(List.of("--list"))));
            }
        }
        return Optional.empty();
    }

    @Override
    public List<TestUnit> units(Listing listing) throws IOException {
        if (listCommand(listing.tempDir()).isEmpty()) {
            return List.of(TestUnit.dynamic(options.suite().name()));
        }
        entries = listing.requireSuccess().lines().stream()
                .dropWhile(line -> !line.startsWith("Available tests:"))
                .filter(line -> line.startsWith(" - "))
                .map(line -> line.substring(3))
                .toList();
        return entries.stream().map(TestUnit::dynamic).toList();
    }

    @Override
    public boolean mayContain(TestUnit open, TestPattern pattern) {
        return entries.isEmpty() || pattern.text().startsWith(open.name() + "#");
    }

    @Override
    public Invocation invocation(Batch batch, Path tempDir) {
        JuliaSummaryParser summary = new JuliaSummaryParser();
        List<MatchResult> stops = new ArrayList<>();
        return new Invocation() {
            @Override
            public String command() {
                return options.wrapped(options.command(entries.isEmpty() ? List.of() : List.of(batch.name())));
            }

            @Override
            public void read(String line) {
                summary.read(line);
                STOP.matcher(line)
                        .results()
                        .filter(stop -> stops.size() < MAX_STOPS)
                        .forEach(stops::add);
            }

            @Override
            public ParsedOutput finish(ExitStatus exit) throws IOException {
                List<TestResult> results = new ArrayList<>();
                for (JuliaSummaryParser.Row row : summary.rows()) {
                    name(batch.name(), row.path()).ifPresent(name -> results.addAll(row.results(name)));
                }
                boolean failed = summary.rows().stream().anyMatch(row -> row.failed() > 0);
                for (MatchResult stop : failed ? stops : List.<MatchResult>of()) {
                    if (testsFollow(options.dir().resolve(stop.group(1)), Integer.parseInt(stop.group(2)))) {
                        String why =
                                "a failed set at the top level ended " + stop.group(1) + " before the sets after it";
                        results.add(new TestResult(batch.remainder(), Outcome.NOT_RUN, 0, why));
                    }
                }
                Completion reach = summary.rows().isEmpty() ? Completion.NOT_STARTED : Completion.FINISHED;
                return new ParsedOutput(results, List.of(), reach, failed, null);
            }
        };
    }

    private static boolean testsFollow(Path file, int line) throws IOException {
        return source(file).lines().skip(line).anyMatch(later -> later.matches("(@\\w*test|include\\(|for ).*"));
    }

    private static String source(Path file) throws IOException {
        return Files.isRegularFile(file) ? new String(Files.readAllBytes(file), UTF_8) : "";
    }

    /** Empty for another entry's sets: the script takes its argument as a prefix, so they may run here too. */
    private Optional<String> name(String entry, List<String> path) {
        if (entries.isEmpty()) {
            return Optional.of(String.join("/", path));
        }
        for (int depth = 0; depth < Math.min(2, path.size()); depth++) {
            String set = path.get(depth);
            if (set.equals(entry)) {
                List<String> within = path.subList(depth + 1, path.size());
                return Optional.of(within.isEmpty() ? entry : entry + "#" + String.join("/", within));
            } else if (set.startsWith(entry) && entries.contains(set)) {
                return Optional.empty();
            }
        }
        return Optional.of(entry + "#" + String.join("/", path));
    }
}
