package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.runner.Transcript.Reach;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Any command as a test: it passes with status 0 and, if the suite says so, the expected output. */
final class CommandRunner implements Runner {
    private final Suite suite;
    private final @Nullable Pattern expected;

    CommandRunner(Suite suite) {
        this.suite = suite;
        String expect = suite.options().get("expect");
        this.expected = expect == null ? null : Pattern.compile(expect);
    }

    @Override
    public Optional<String> listCommand() {
        return Optional.ofNullable(suite.options().get("list"));
    }

    @Override
    public List<Unit> units(List<String> listing) {
        List<String> names = listCommand().isPresent() ? listing : List.of(suite.name());
        return names.stream().filter(name -> !name.isBlank()).map(Unit::single).toList();
    }

    @Override
    public Invocation invocation(Unit unit) {
        return new Invocation() {
            private boolean seen = expected == null;

            @Override
            public String command() {
                return Objects.requireNonNull(suite.options().get("command"));
            }

            @Override
            public void read(String line) {
                seen = seen || (expected != null && expected.matcher(line).find());
            }

            @Override
            public Transcript finish(Exit exit) {
                boolean died = exit.timedOut() || exit.signalled();
                List<Result> results = died ? List.of() : List.of(result(unit.name(), exit, seen));
                return new Transcript(results, Reach.FINISHED, true, null);
            }
        };
    }

    private Result result(String name, Exit exit, boolean seen) {
        if (exit.ok()) {
            return seen
                    ? new Result(name, Outcome.PASSED, exit.seconds(), "")
                    : new Result(name, Outcome.FAILED, exit.seconds(), "no line of the output matches: " + expected);
        }
        boolean skipped = Integer.toString(exit.status()).equals(suite.options().get("skip-exit"));
        return new Result(name, skipped ? Outcome.SKIPPED : Outcome.FAILED, exit.seconds(), exit.describe());
    }
}
