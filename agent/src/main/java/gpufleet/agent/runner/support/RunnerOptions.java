package gpufleet.agent.runner.support;

import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.util.Bash;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;

/**
 * A suite's keys as a runner needs them.
 *
 * @param dir where its commands run
 */
public record RunnerOptions(Suite suite, Path dir) {
    private static final Pattern MORE_THAN_A_PROGRAM = Pattern.compile("[;&|<>()`\\n]|^\\w+=|^(?:source|\\.|cd|exit) ");

    public Optional<String> get(String key) {
        return Optional.ofNullable(suite.options().get(key));
    }

    /** The user's command, with these arguments after it. */
    public String command(List<String> arguments) {
        return (get("command").orElseThrow().strip() + " " + Bash.join(arguments)).strip();
    }

    /** A plain command gets no shell between it and its wrapper, which may not follow children. */
    public String wrapped(String command) {
        return get("wrap")
                .map(wrap -> wrap.strip() + " "
                        + (MORE_THAN_A_PROGRAM
                                        .matcher(command.replaceAll("'[^']*'", ""))
                                        .find()
                                ? "bash -c " + Bash.quote(command)
                                : command))
                .orElse(command);
    }

    /** A container or MPI may be needed even to list, but compute-sanitizer fails a program that never calls CUDA. */
    public String wrappedToList(String command) {
        boolean sanitizer = get("wrap")
                .filter(wrap -> wrap.matches("(?s)\\s*\\S*compute-sanitizer\\b.*"))
                .isPresent();
        return sanitizer ? command : wrapped(command);
    }
}
