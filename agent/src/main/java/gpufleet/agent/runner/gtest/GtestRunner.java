package gpufleet.agent.runner.gtest;

import gpufleet.agent.pattern.TestPatterns;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.support.RunnerOptions;
import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** GoogleTest, one process a test suite; or, as one dynamic unit, a program that only prints its markers. */
public record GtestRunner(RunnerOptions options) implements Runner {
    /** The tag that Open MPI, MPICH or srun can put before a rank's lines. */
    static final Pattern RANK = Pattern.compile("\\[\\d+,\\d+\\]<std(?:out|err)>: ?|^\\[\\d+\\] |^ *\\d+: ");

    /** A process's filter is one argument, and Linux limits that to 128 KiB. */
    private static final int MAX_FILTER_LENGTH = 60_000;

    /** Ranks would interleave their lists. */
    private static final String ONLY_RANK_0 =
            "[ \"${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}\" = 0 ] || exec >/dev/null; ";

    @Override
    public boolean supportsBatching() {
        return options.suite().ignoresUnitName();
    }

    @Override
    public Optional<String> listCommand(Path tempDir) {
        String list =
                (options.get("wrap").isPresent() ? ONLY_RANK_0 : "") + options.command(List.of("--gtest_list_tests"));
        return options.get("lists").equals(Optional.of("false"))
                ? Optional.empty()
                : Optional.of("export GTEST_OUTPUT=" + Bash.quote("json:" + jsonList(tempDir)) + "\n"
                        + options.wrappedToList(list));
    }

    /** If it cannot list, whatever is wrong with it shows when it runs. */
    @Override
    public List<TestUnit> units(Listing listing) throws IOException {
        boolean ran = listing.lines().stream().anyMatch(line -> line.contains("[ RUN      ]"));
        List<TestUnit> units = new ArrayList<>();
        if (listing.exit().ok() && !ran) {
            Path json = jsonList(listing.tempDir());
            Map<String, List<String>> suites = Files.exists(json) ? GtestList.fromJson(json) : Map.of();
            (suites.isEmpty() ? GtestList.fromText(listing.lines()) : suites)
                    .forEach((suite, tests) -> split(suite, tests, units));
        }
        return units.isEmpty() ? List.of(TestUnit.dynamic(options.suite().name())) : units;
    }

    @Override
    public Invocation invocation(Batch batch, Path tempDir) throws IOException {
        String filter = patterns(batch.isDynamic() ? batch.only() : batch.tests())
                + (batch.except().isEmpty() ? "" : "-" + patterns(batch.except()));
        // The first would hide the markers of passing tests, and the second skip all after a known failure.
        List<String> arguments = new ArrayList<>(Stream.of("--gtest_brief", "--gtest_fail_fast")
                .filter(options.command(List.of())::contains)
                .map(flag -> flag + "=0")
                .toList());
        if (filter.length() > MAX_FILTER_LENGTH) {
            arguments.add("--gtest_flagfile="
                    + Files.writeString(tempDir.resolve("gpufleet-flags"), "--gtest_filter=" + filter + "\n"));
        } else if (!filter.isEmpty()) {
            arguments.add("--gtest_filter=" + filter);
        }
        return new GtestInvocation(
                "unset GTEST_BRIEF GTEST_FAIL_FAST\n" + options.wrapped(options.command(arguments)),
                batch,
                batch.isDynamic() ? selection(batch) : name -> true);
    }

    private static Predicate<String> selection(Batch batch) {
        Set<String> except = Set.copyOf(batch.except());
        TestPatterns only = new TestPatterns(batch.only());
        return name -> !except.contains(name) && (batch.only().isEmpty() || only.matchesOrIsWithin(name));
    }

    /** A filter cannot escape its separators, so a wildcard stands in for them. */
    private static String patterns(List<String> names) {
        return names.stream()
                .map(name -> name.replace(':', '?').replace('-', '?'))
                .collect(Collectors.joining(":"));
    }

    private static Path jsonList(Path tempDir) {
        return tempDir.resolve("gpufleet-list.json");
    }

    private static void split(String suite, List<String> tests, List<TestUnit> units) {
        List<String> all = tests.stream().distinct().toList();
        int longest = all.stream().mapToInt(String::length).max().orElse(0) + 1;
        int most = Math.max(1, MAX_FILTER_LENGTH / longest);
        for (int from = 0; from < all.size(); from += most) {
            units.add(new TestUnit(suite + "*", all.subList(from, Math.min(all.size(), from + most))));
        }
    }
}
