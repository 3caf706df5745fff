package gpufleet.agent.runner;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/** One suite on one backend, in its framework's terms. It says what was reported; {@link Truth} says what that means. */
public interface Runner {

    /** The command whose standard output {@link #units} needs, if it needs one. */
    Optional<String> listCommand();

    List<Unit> units(List<String> listing) throws IOException;

    /** Takes a listed unit, or {@link Unit#single} of one of its tests. */
    Invocation invocation(Unit unit);

    /** One start of a unit: its command, and the reader of that command's output. */
    interface Invocation {
        String command();

        /** Takes a line of standard output or error, free of colour codes. */
        void read(String line);

        Transcript finish(Exit exit);
    }

    static Runner of(Suite suite, Backend backend, Path checkout) {
        return switch (suite.runner()) {
            case COMMAND -> new CommandRunner(suite);
            case HAT -> new HatRunner(suite, backend, checkout);
        };
    }
}
