package gpufleet.agent.protocol;

import gpufleet.agent.json.Json;
import gpufleet.agent.util.Bash;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Values that are never stored. They reach the agent in its environment; a job holds only placeholders for them.
 *
 * @param values by the name of the variable that carries each
 */
public record Secrets(Map<String, String> values) {
    public static final Secrets NONE = new Secrets(Map.of());

    /** Variables with this prefix are the agent's own, and no test inherits them. */
    public static final String PREFIX = "GPUFLEET_SECRET_";

    public static final String FORK_USER = PREFIX + "FORK_USER";
    public static final String FORK_PASSWORD = PREFIX + "FORK_PASSWORD";

    /** The one secret that stays on the controller. */
    public static final String FORGE_TOKEN = "GPUFLEET_FORGE_TOKEN";

    /** Group 1 is a URL's credentials. Over HTTP a user name alone may be a token. */
    public static final Pattern IN_URL =
            Pattern.compile("://((?:(?<=http://|https://)|[^/@:\\s\"]{1,999}+:)[^/\\s\"]{1,4000})@");

    public static String placeholder(String variable) {
        return "<" + variable + ">";
    }

    /** The variables for which the text has placeholders. */
    public static List<String> variablesIn(String text) {
        return !text.contains(PREFIX)
                ? List.of()
                : Pattern.compile("<(" + PREFIX + "\\w+)>")
                        .matcher(text)
                        .results()
                        .map(found -> found.group(1))
                        .distinct()
                        .toList();
    }

    /** The text without any password or token in a URL. */
    public static String redact(String text) {
        if (text.indexOf('@') < 0 || !text.contains("://")) {
            return text;
        }
        return IN_URL.matcher(text).replaceAll(found -> {
            boolean web = text.startsWith("http", found.start() - 4) || text.startsWith("https", found.start() - 5);
            String user = found.group(1).split(":", 2)[0];
            return Matcher.quoteReplacement(web ? "://" : "://" + user + "@");
        });
    }

    /** For code that is not trusted: every placeholder stands for an empty text, and no variable is set. */
    public Secrets emptied() {
        Map<String, String> empty = new HashMap<>();
        values.keySet().stream().filter(Secrets::isOfPlaceholder).forEach(name -> empty.put(name, ""));
        return new Secrets(empty);
    }

    public static boolean isOfPlaceholder(String variable) {
        return variable.matches(PREFIX + "\\w+_\\d+");
    }

    public String reveal(String text) {
        return reveal(text, value -> value);
    }

    public String revealInJson(String json) {
        return reveal(json, value -> {
            String quoted = Json.text(value);
            return quoted.substring(1, quoted.length() - 1);
        });
    }

    private String reveal(String text, UnaryOperator<String> escape) {
        String whole = text;
        for (String variable : variablesIn(text)) {
            whole = whole.replace(
                    placeholder(variable), escape.apply(values.getOrDefault(variable, placeholder(variable))));
        }
        return whole;
    }

    /** Words of bash that make git take the fork's credentials from the environment, so that no command line or file holds them. */
    public String gitOptions(String fork) {
        if (!values.containsKey(FORK_USER)) {
            return "";
        }
        String key = "credential." + fork.replaceFirst("(://[^/]*).*", "$1") + ".helper=";
        String helper =
                "!f() { printf 'username=%s\\npassword=%s\\n' \"$" + FORK_USER + "\" \"$" + FORK_PASSWORD + "\"; }; f";
        // An empty helper drops the account's own, one of which might store the password.
        return (values.containsKey(FORK_PASSWORD) ? "-c " + Bash.quote(key) : "") + " -c " + Bash.quote(key + helper);
    }

    @Override
    public String toString() {
        return values.keySet().toString();
    }
}
