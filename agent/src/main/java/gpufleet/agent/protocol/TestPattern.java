package gpufleet.agent.protocol;

import java.util.regex.Pattern;

/**
 * A {@code TEST} argument: a name in which {@code *} and {@code ?} are wildcards and all else is literal. A class names
 * all its methods, and its package may be left out.
 */
public final class TestPattern {
    private static final String PACKAGE = "(?:[a-z_]\\w*\\.)+(?=[A-Z])";

    private final String text;
    private final Pattern pattern;

    public TestPattern(String text) {
        this.text = text;
        StringBuilder regex = new StringBuilder();
        text.codePoints()
                .forEach(c -> regex.append(c == '*' ? ".*" : c == '?' ? "." : Pattern.quote(Character.toString(c))));
        this.pattern = Pattern.compile("(?:" + PACKAGE + ")?" + regex + "(?:#.*)?", Pattern.DOTALL);
    }

    public String text() {
        return text;
    }

    public boolean matches(String name) {
        return pattern.matcher(name).matches();
    }
}
