package gpufleet.agent.protocol;

import gpufleet.agent.json.StoredNames;
import gpufleet.agent.util.Bash;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * What a command line adds to every suite's command. An empty text adds nothing.
 *
 * @param runnerArgs shell text for the end of the suite's command
 * @param wrap shell text before the command, within the suite's own {@code wrap}
 */
@StoredNames("runnerArgs env wrap")
public record Overrides(String runnerArgs, Map<String, String> env, String wrap) {
    public static final Overrides NONE = new Overrides("", Map.of(), "");

    public boolean isEmpty() {
        return runnerArgs.isEmpty() && env.isEmpty() && wrap.isEmpty();
    }

    /** Each of the other's parts, where it has one, in place of this one's. */
    public Overrides overriddenBy(Overrides other) {
        Map<String, String> both = new LinkedHashMap<>(env);
        both.putAll(other.env);
        return new Overrides(
                other.runnerArgs.isEmpty() ? runnerArgs : other.runnerArgs,
                both,
                other.wrap.isEmpty() ? wrap : other.wrap);
    }

    /** Lines of bash that set the variables. */
    public String exports() {
        StringBuilder lines = new StringBuilder();
        env.forEach((name, value) -> lines.append("export " + name + "=" + Bash.quote(value) + "\n"));
        return lines.toString();
    }

    /** As the options of a command line. */
    public List<String> options() {
        List<String> words = new ArrayList<>();
        words.addAll(runnerArgs.isEmpty() ? List.of() : List.of("--runner-args=" + runnerArgs));
        env.forEach((name, value) -> words.addAll(List.of("--env", name + "=" + value)));
        words.addAll(wrap.isEmpty() ? List.of() : List.of("--wrap", wrap));
        return words;
    }
}
