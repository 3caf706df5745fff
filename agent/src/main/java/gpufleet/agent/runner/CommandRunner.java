package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Transcript.Reach;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Any command: as one test that passes with status 0, or as the tests in the JUnit XML that it writes. */
final class CommandRunner implements Runner {
    private static final Pattern VARIABLE = Pattern.compile("\\$\\{?(TMPDIR|GPUFLEET_TEST)}?");

    private final SuiteKeys keys;
    private final @Nullable Pattern expected;

    CommandRunner(SuiteKeys keys) {
        this.keys = keys;
        this.expected = keys.get("expect").map(Pattern::compile).orElse(null);
    }

    @Override
    public Optional<String> listCommand(Path scratch) {
        return keys.get("list");
    }

    @Override
    public List<Unit> units(Listing listing) throws IOException {
        List<String> names = keys.get("list").isPresent()
                ? listing.ok().lines()
                : List.of(keys.suite().name());
        return names.stream()
                .filter(name -> !name.isBlank())
                .map(name -> keys.get("reports").isPresent() ? Unit.open(name) : Unit.single(name))
                .toList();
    }

    /** Units whose reports go to one place would read each other's. */
    @Override
    public Traits traits(String name) {
        boolean shared = keys.get("reports")
                .filter(glob -> !VARIABLE.matcher(glob).find())
                .isPresent();
        return shared ? Traits.SHARED_REPORTS : Traits.NONE;
    }

    @Override
    public Invocation invocation(Batch batch, Path scratch) throws IOException {
        Optional<String> glob = keys.get("reports")
                .map(pattern -> VARIABLE.matcher(pattern)
                        .replaceAll(variable -> Matcher.quoteReplacement(
                                variable.group(1).equals("TMPDIR") ? scratch.toString() : batch.name())));
        return new Start(batch.name(), glob.isEmpty() ? null : new FreshFiles(keys.dir(), glob.get()));
    }

    private final class Start implements Invocation {
        private final String name;
        private final @Nullable FreshFiles reports;
        private boolean seen = expected == null;

        Start(String name, @Nullable FreshFiles reports) {
            this.name = name;
            this.reports = reports;
        }

        @Override
        public String command() {
            return keys.wrapped(keys.command(List.of()));
        }

        @Override
        public void read(String line) {
            seen = seen || (expected != null && expected.matcher(line).find());
        }

        @Override
        public Transcript finish(Exit exit) throws IOException {
            List<Result> results = new ArrayList<>(reports == null ? List.of() : JunitXml.read(reports.fresh(), name));
            if (exit.timedOut() || exit.signalled()) {
                return Transcript.of(results, List.of(), Reach.CUT_SHORT);
            }
            boolean skipped = keys.get("skip-exit").equals(Optional.of(Integer.toString(exit.status())));
            if (exit.ok() && !seen) {
                results.add(
                        new Result(name, Outcome.FAILED, exit.seconds(), "no line of the output matches: " + expected));
            } else if (results.isEmpty() && !exit.ok()) {
                results.add(
                        new Result(name, skipped ? Outcome.SKIPPED : Outcome.FAILED, exit.seconds(), exit.describe()));
                return new Transcript(results, List.of(), Reach.FINISHED, true, null);
            } else if (reports == null) {
                results.add(new Result(name, Outcome.PASSED, exit.seconds(), ""));
            } else if (results.isEmpty()) {
                results.add(
                        new Result(name, Outcome.NOT_RUN, exit.seconds(), "it wrote no new report with a test in it"));
            }
            return Transcript.of(results, List.of(), Reach.FINISHED);
        }
    }
}
