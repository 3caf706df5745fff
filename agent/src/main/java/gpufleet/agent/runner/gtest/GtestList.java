package gpufleet.agent.runner.gtest;

import com.fasterxml.jackson.core.JacksonException;
import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The tests that {@code --gtest_list_tests} gives, by test suite. */
final class GtestList {
    private static final Pattern LINE =
            Pattern.compile("(\\[\\d+,\\d+\\]<stdout>:|\\[\\d+\\] | *\\d+: )?(.*?)(?:  #.*)?");
    /** A typed test's name generator can put anything after the slash. */
    private static final Pattern SUITE = Pattern.compile(" ?([^\\s#]+\\.|[\\w/]+/.*\\.)");

    private static final Pattern TEST = Pattern.compile(" ?  ([^\\s#]+)");

    private GtestList() {}

    /** GoogleTest writes this since 1.8.1. Unlike the text, it cannot be mixed with what the program prints. */
    static Map<String, Set<String>> fromJson(Path file) throws IOException {
        Map<String, Set<String>> suites = new LinkedHashMap<>();
        try {
            for (Object entry : (List<?>)
                    Objects.requireNonNull(JSON.std.mapFrom(file.toFile()).get("testsuites"))) {
                Map<?, ?> suite = (Map<?, ?>) entry;
                String prefix = suite.get("name") + ".";
                for (Object test : (List<?>) Objects.requireNonNull(suite.get("testsuite"))) {
                    suites.computeIfAbsent(prefix, key -> new LinkedHashSet<>())
                            .add(prefix + ((Map<?, ?>) test).get("name"));
                }
            }
        } catch (JacksonException | RuntimeException e) {
            // GoogleTest copies a parameter's bytes as they are, which need not be UTF-8.
            return Map.of();
        }
        return suites;
    }

    /** @throws IOException if a line within the list may be a test's, and cannot be read as one */
    static Map<String, Set<String>> fromText(List<String> lines) throws IOException {
        Map<String, Set<String>> suites = new LinkedHashMap<>();
        Map<String, String> headingOfRank = new HashMap<>();
        for (String tagged : lines) {
            Matcher line = LINE.matcher(tagged);
            if (!line.matches() || line.group(2).isBlank()) {
                continue;
            }
            String rank = String.valueOf(line.group(1));
            Matcher suite = SUITE.matcher(headingOfRank.getOrDefault(rank, ""));
            Matcher test = TEST.matcher(line.group(2));
            if (!line.group(2).startsWith("  ")) {
                headingOfRank.put(rank, line.group(2));
            } else if (suite.matches() && test.matches()) {
                suites.computeIfAbsent(suite.group(1), key -> new LinkedHashSet<>())
                        .add(suite.group(1) + test.group(1));
            } else if (test.matches() || (suite.matches() && !suites.isEmpty())) {
                throw new IOException("a line of GoogleTest's list cannot be read: '" + tagged.strip() + "' under '"
                        + headingOfRank.getOrDefault(rank, "") + "'; with lists = false the program runs as one unit");
            }
        }
        return suites;
    }
}
