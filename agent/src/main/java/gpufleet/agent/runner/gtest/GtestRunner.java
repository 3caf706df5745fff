package gpufleet.agent.runner.gtest;

import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.support.RunnerOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** GoogleTest, one process a test suite; or, as one dynamic unit, a program that only prints its markers. */
public record GtestRunner(RunnerOptions options) implements Runner {
    /** The tag that Open MPI, MPICH or srun can put before a rank's lines. */
    static final Pattern RANK = Pattern.compile("\\[\\d+,\\d+\\]<std(?:out|err)>: ?|^\\[\\d+\\] |^ *\\d+: ");

    private static final Pattern LISTED = Pattern.compile(
            "(\\[\\d+,\\d+\\]<stdout>:|\\[\\d+\\] | *\\d+: )? ?(?:([^\\s#]+\\.)|  ([^\\s#]+))(?:  #.*)?");

    /** A process's filter is one argument, and Linux limits that to 128 KiB. */
    private static final int MAX_FILTER_LENGTH = 60_000;

    /** Ranks would interleave their lists. */
    private static final String ONLY_RANK_0 =
            "[ \"${OMPI_COMM_WORLD_RANK:-${PMI_RANK:-${SLURM_PROCID:-0}}}\" = 0 ] || exec >/dev/null; ";

    @Override
    public boolean supportsBatching() {
        return options.ignoresUnitName();
    }

    @Override
    public Optional<String> listCommand(Path tempDir) {
        String list =
                (options.get("wrap").isPresent() ? ONLY_RANK_0 : "") + options.command(List.of("--gtest_list_tests"));
        return options.get("lists").equals(Optional.of("false"))
                ? Optional.empty()
                : Optional.of(options.wrappedToList(list));
    }

    /** If it cannot list, whatever is wrong with it shows when it runs. */
    @Override
    public List<TestUnit> units(Listing listing) {
        boolean ran = listing.lines().stream().anyMatch(line -> line.contains("[ RUN      ]"));
        List<TestUnit> units = new ArrayList<>();
        if (listing.exit().ok() && !ran) {
            bySuite(listing.lines()).forEach((suite, tests) -> split(suite, tests, units));
        }
        return units.isEmpty() ? List.of(TestUnit.dynamic(options.suite().name())) : units;
    }

    @Override
    public Invocation invocation(Batch batch, Path tempDir) {
        String wanted = String.join(":", batch.isDynamic() ? batch.only() : batch.tests());
        String filter = wanted + (batch.except().isEmpty() ? "" : "-" + String.join(":", batch.except()));
        List<String> arguments = filter.isEmpty() ? List.of() : List.of("--gtest_filter=" + filter);
        return new GtestInvocation(options.wrapped(options.command(arguments)), batch);
    }

    private static Map<String, Set<String>> bySuite(List<String> lines) {
        Map<String, Set<String>> suites = new LinkedHashMap<>();
        Map<String, String> currentOfRank = new HashMap<>();
        for (String line : lines) {
            Matcher listed = LISTED.matcher(line);
            if (listed.matches()) {
                String rank = String.valueOf(listed.group(1));
                String suite = currentOfRank.get(rank);
                if (listed.group(2) != null) {
                    currentOfRank.put(rank, listed.group(2));
                } else if (suite != null) {
                    suites.computeIfAbsent(suite, key -> new LinkedHashSet<>()).add(suite + listed.group(3));
                }
            }
        }
        return suites;
    }

    private static void split(String suite, Set<String> tests, List<TestUnit> units) {
        List<String> all = List.copyOf(tests);
        int longest = all.stream().mapToInt(String::length).max().orElse(0) + 1;
        int most = Math.max(1, MAX_FILTER_LENGTH / longest);
        for (int from = 0; from < all.size(); from += most) {
            units.add(new TestUnit(suite + "*", all.subList(from, Math.min(all.size(), from + most))));
        }
    }
}
