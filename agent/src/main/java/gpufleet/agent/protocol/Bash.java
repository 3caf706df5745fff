package gpufleet.agent.protocol;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** The only place where text becomes part of a shell command. */
public final class Bash {
    private static final Pattern PLAIN = Pattern.compile("[A-Za-z0-9_@%+:,./-]+");

    private Bash() {}

    public static String quote(String text) {
        return PLAIN.matcher(text).matches() ? text : "'" + text.replace("'", "'\\''") + "'";
    }

    public static String join(List<String> words) {
        return words.stream().map(Bash::quote).collect(Collectors.joining(" "));
    }
}
