package gpufleet.agent.runner.support;

import gpufleet.agent.protocol.Overrides;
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
public record RunnerOptions(Suite suite, Path dir, Overrides overrides) {
    private static final Pattern MORE_THAN_A_PROGRAM = Pattern.compile("[;&|<>()`\\n]|^\\w+=|^(?:source|\\.|cd|exit) ");

    public Optional<String> get(String key) {
        return Optional.ofNullable(suite.options().get(key));
    }

    /** The user's command, with these arguments after it. */
    public String command(List<String> arguments) {
        return (withRunnerArgs(get("command").orElseThrow()) + " " + Bash.join(arguments)).strip();
    }

    public String withRunnerArgs(String command) {
        return (command.strip() + " " + overrides.runnerArgs()).strip();
    }

    /** The suite's own wrapper is outside, since it may start ranks or a container. */
    public String wrapped(String command) {
        return wrap(get("wrap"), wrap(Optional.of(overrides.wrap()).filter(text -> !text.isEmpty()), command));
    }

    /** A plain command gets no shell between it and its wrapper, which may not follow children. */
    private static String wrap(Optional<String> wrapper, String command) {
        return wrapper.map(wrap -> wrap.strip() + " "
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
        return sanitizer ? command : wrap(get("wrap"), command);
    }
}
