package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * One suite on one backend, in its framework's terms. It says what was reported; {@link Truth} says what that means.
 * Each {@code scratch} is the command's own TMPDIR, and lasts until its results have been read.
 */
public interface Runner {

    /** The command that {@link #units} needs to have run, if it needs one. */
    Optional<String> listCommand(Path scratch) throws IOException;

    /** @throws IOException with the reason, in words for the user, if they cannot be told */
    List<Unit> units(Listing listing) throws IOException;

    Invocation invocation(Batch batch, Path scratch) throws IOException;

    /** What the framework says of a listed test, or of an open unit. */
    default Traits traits(String name) {
        return Traits.NONE;
    }

    /** The batches that run just these tests of a batch. */
    default List<Batch> select(Batch whole, List<String> tests) {
        return List.of(whole.narrowedTo(tests));
    }

    /** Whether one process can run the tests of any listed units, and gains by it. */
    default boolean regroups() {
        return false;
    }

    /**
     * The file that holds all that a listing says; empty unless a process waits before its first test while its scratch has
     * a file {@code gpufleet-hold}, and runs none if that becomes {@code gpufleet-stop}.
     */
    default Optional<Path> holdableList(Path scratch) {
        return Optional.empty();
    }

    /** Whether running an open unit could turn up a test that the pattern names. */
    default boolean mayHold(Unit open, TestPattern pattern) {
        return true;
    }

    /** For {@code list}: the tests of an open unit, as far as they can be told without running it. */
    default List<Unit> preview(Unit open) throws IOException {
        return List.of(open);
    }

    /** One start of a batch: its command, and the reader of that command's output. */
    interface Invocation {
        String command();

        /** Takes a line of standard output or error, free of colour codes. */
        default void read(String line) {}

        /** A number that changes whenever the framework starts a test. The time limit then starts afresh. */
        default long progress() {
            return 0;
        }

        Transcript finish(Exit exit) throws IOException;
    }

    /** What the list command did; a good end with no lines if there was none. */
    record Listing(List<String> lines, Exit exit, Path scratch) {
        Listing ok() throws IOException {
            if (!exit.ok()) {
                throw new IOException("the list command failed: " + exit.describe());
            }
            return this;
        }
    }

    static Runner of(Suite suite, Backend backend, Path checkout) {
        SuiteKeys keys = new SuiteKeys(suite, checkout.resolve(suite.dir()).normalize());
        return switch (suite.runner()) {
            case COMMAND -> new CommandRunner(keys);
            case HAT -> new HatRunner(keys, backend);
            case CTEST -> new CtestRunner(keys);
            case GTEST -> new GtestRunner(keys);
            case JUNIT -> new JunitRunner(keys);
            case MAVEN -> new MavenRunner(keys);
            case PYTEST -> new PytestRunner(keys);
            case JULIA -> new JuliaRunner(keys);
        };
    }
}
