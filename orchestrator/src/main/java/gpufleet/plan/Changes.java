package gpufleet.plan;

import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** From changed paths to the tests that they can affect, by the recipe's map. */
final class Changes {
    private static final Pattern PIECE = Pattern.compile("\\*\\*/|\\*\\*|[*?]|[^*?]+");

    private Changes() {}

    /** Null for everything: no paths were given, or the map does not know one of them. */
    static @Nullable List<String> affected(
            Map<String, List<String>> map, @Nullable List<String> paths, List<String> notes) {
        if (paths == null) {
            return null;
        }
        Set<String> tests = new LinkedHashSet<>();
        for (String path : paths) {
            List<String> globs = map.keySet().stream()
                    .filter(glob -> path.matches(regex(glob)))
                    .toList();
            if (globs.isEmpty()) {
                notes.add("the recipe's 'changes' does not cover " + path + ", so every test is chosen");
                return null;
            }
            globs.forEach(glob -> tests.addAll(map.getOrDefault(glob, List.of())));
        }
        notes.add(paths.size() + " changed paths choose: " + (tests.isEmpty() ? "nothing" : String.join(" ", tests)));
        return List.copyOf(tests);
    }

    /** As git reads a glob; a folder stands for all that is in it. */
    private static String regex(String glob) {
        return PIECE.matcher(glob.replaceFirst("/$", ""))
                        .replaceAll(piece -> Matcher.quoteReplacement(
                                switch (piece.group()) {
                                    case "**/" -> "(?:.*/)?";
                                    case "**" -> ".*";
                                    case "*" -> "[^/]*";
                                    case "?" -> "[^/]";
                                    default -> Pattern.quote(piece.group());
                                }))
                + "(?:/.*)?";
    }
}
