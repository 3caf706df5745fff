package gpufleet.agent.util;

import java.util.regex.Pattern;

/** Terminal escape sequences in a program's output. */
public final class AnsiEscapes {
    private static final Pattern SEQUENCE =
            Pattern.compile("\\e(?:\\[[0-?]*[ -/]*[@-~]|\\][^\\a\\e\\n]*(?:\\a|\\e\\\\)|\\(B)");

    private AnsiEscapes() {}

    public static String strip(String text) {
        return text.indexOf(0x1b) < 0 ? text : SEQUENCE.matcher(text).replaceAll("");
    }
}
