package gpufleet.agent.runner;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Unit;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds HAT's tests in their source files, since its engine cannot list them. */
final class HatSources {
    private static final Pattern FILE = Pattern.compile("Test[a-zA-Z0-9]*\\.java");
    private static final Pattern COMMENT_OR_LITERAL = Pattern.compile(
            "//[^\\n]*+|/\\*.*?\\*/|\"\"\"(?:[^\"\\\\]++|\\\\.|\"(?!\"\"))*+\"\"\""
                    + "|\"(?:[^\"\\\\]++|\\\\.)*+\"|'(?:[^'\\\\]++|\\\\.)*+'",
            Pattern.DOTALL);
    private static final Pattern PACKAGE = Pattern.compile("\\bpackage\\s+([\\w.]+)\\s*;");
    private static final Pattern TEST_METHOD = Pattern.compile(
            "@(?:[\\w.]+\\.)?HatTest\\b[^;{]*?(?<![@.\\p{javaJavaIdentifierPart}])(\\p{javaJavaIdentifierPart}+)\\s*\\(");

    private HatSources() {}

    static List<Unit> units(Path folder) throws IOException {
        List<Unit> units = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path file : files.sorted().toList()) {
                String name = String.valueOf(file.getFileName());
                if (FILE.matcher(name).matches()) {
                    units.add(unit(name.replace(".java", ""), new String(Files.readAllBytes(file), UTF_8)));
                }
            }
        }
        // The engine throws on a class without tests.
        return units.stream().filter(unit -> !unit.tests().isEmpty()).toList();
    }

    static Unit unit(String simpleName, String source) {
        String code = COMMENT_OR_LITERAL.matcher(source).replaceAll(" ");
        Matcher inPackage = PACKAGE.matcher(code);
        String name = (inPackage.find() ? inPackage.group(1) : "hat.test") + "." + simpleName;
        List<String> tests = TEST_METHOD
                .matcher(members(code))
                .results()
                .map(method -> name + "#" + method.group(1))
                .distinct()
                .toList();
        return new Unit(name, tests);
    }

    /** Empties every bracket within the class's body: nested classes, method bodies and annotations' arguments. */
    private static String members(String code) {
        StringBuilder members = new StringBuilder();
        int depth = 0;
        for (int i = 0; i < code.length(); i++) {
            char c = code.charAt(i);
            if (c == '}' || c == ')') {
                depth--;
            }
            if (depth == 1) {
                members.append(c);
            }
            if (c == '{' || c == '(') {
                depth++;
            }
        }
        return members.toString();
    }
}
