package gpufleet.report;

import gpufleet.util.Text;
import java.util.regex.Pattern;

/** Puts text into Markdown as code, where neither GitHub nor Gitea makes a mention, a link or markup of it. */
public final class Markdown {
    private static final Pattern TICKS = Pattern.compile("`+");

    private Markdown() {}

    public static String code(String text) {
        String line = Text.line(text);
        String fence = fence(line, 1);
        String space = line.isBlank() || line.contains("`") ? " " : "";
        return fence + space + line + space + fence;
    }

    public static String block(String text) {
        String lines = Text.sanitize(text).stripTrailing();
        String fence = fence(lines, 3);
        return fence + "text\n" + lines + "\n" + fence + "\n\n";
    }

    private static String fence(String text, int least) {
        return "`"
                .repeat(TICKS.matcher(text)
                        .results()
                        .mapToInt(run -> run.group().length() + 1)
                        .reduce(least, Math::max));
    }
}
