package gpufleet.store;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

/** Damages real files token by token, which reaches deeper than random bytes do in the time that a build has. */
class FuzzTest {
    private static final Path SAMPLES = Path.of("src/test/resources");
    private static final Pattern TOKEN =
            Pattern.compile("\"\\w+\":(?:\"[^\"]*\"|[-\\d.]+),?|\"[^\"\\n]*\"|[\\w.]+|(?s:.)");
    private static final List<String> ODD = List.of(
            "",
            "null",
            "-1",
            "0",
            "1e999",
            "99999999999999999999",
            "2147483647",
            "[]",
            "{}",
            "[null]",
            "\"\"",
            "\"..\"",
            "\\",
            "\"",
            "'",
            "$",
            "${",
            "${x}",
            "\\u0000",
            "\\ud800",
            "\u001b[2J",
            "\uffff",
            "é",
            "\n",
            "#",
            "*",
            "[",
            "{",
            "(",
            "%",
            "://",
            "@",
            "999999d",
            "9e18h",
            "8EiB",
            "include ");

    @Property(seed = "1", tries = 700)
    void aDamagedConfigurationIsReadOrRefused(@ForAll long seed) throws Exception {
        Fuzzed.Conf.fuzzerTestOneInput(damaged(SAMPLES.resolve("fuzz/conf"), seed));
    }

    @Property(seed = "2", tries = 700)
    void aDamagedRecipeIsReadOrRefused(@ForAll long seed) throws Exception {
        Fuzzed.Recipe.fuzzerTestOneInput(damaged(SAMPLES.resolve("fuzz/recipe"), seed));
    }

    @Property(seed = "3", tries = 700)
    void aDamagedJournalIsJudgedAndReported(@ForAll long seed) throws Exception {
        Path journal = SAMPLES.resolve("format-1-pool/store/runs/20261225-170632-3sss/servers/local/journal.jsonl");
        Fuzzed.Journal.fuzzerTestOneInput(damaged(journal, seed));
    }

    @Example
    void theSamplesThemselvesAreSound() throws Exception {
        byte[] recipe = Files.readAllBytes(SAMPLES.resolve("fuzz/recipe"));
        assertThat(Fuzzed.read(Files.readAllBytes(SAMPLES.resolve("fuzz/conf")), recipe))
                .isNotNull();
        assertThat(Fuzzed.read(Fuzzed.USUAL.getBytes(UTF_8), recipe)).isNotNull();
    }

    @Example
    void filesThatGrowWithoutBoundAreRefused() throws Exception {
        String sound = Files.readString(SAMPLES.resolve("fuzz/recipe"));
        for (String bomb : List.of(
                "setup = " + "[".repeat(100_000),
                "setup" + ".a".repeat(100_000) + " = 1",
                "setup = x\n" + "setup = ${setup}${setup}\n".repeat(20),
                "tools = [x]\n" + "tools = ${tools}${tools}\n".repeat(18),
                "include \"cmake\"\n".repeat(200))) {
            assertThat(Fuzzed.read(Fuzzed.USUAL.getBytes(UTF_8), (sound + bomb).getBytes(UTF_8)))
                    .as(bomb.substring(0, 20))
                    .isNull();
        }
        for (String bomb : List.of(
                "SERVERS=" + "a ".repeat(1001),
                "SETUP=\"" + "\\\"".repeat(300_000),
                "JOBS=1" + " ".repeat(500_000) + "x")) {
            assertThat(Fuzzed.read((Fuzzed.USUAL + bomb).getBytes(UTF_8), sound.getBytes(UTF_8)))
                    .as(bomb.substring(0, 9))
                    .isNull();
        }
    }

    private static byte[] damaged(Path file, long seed) throws IOException {
        Random dice = new Random(seed);
        List<String> lines = new ArrayList<>(Files.readAllLines(file));
        for (int blows = 1 + dice.nextInt(3); blows > 0; blows--) {
            int line = dice.nextInt(lines.size());
            List<String> tokens = new ArrayList<>(TOKEN.matcher(lines.get(line) + " ")
                    .results()
                    .map(token -> token.group())
                    .toList());
            int at = dice.nextInt(tokens.size());
            String odd = ODD.get(dice.nextInt(ODD.size()));
            String old = tokens.get(at);
            int cut = dice.nextInt(old.length());
            tokens.set(
                    at,
                    switch (dice.nextInt(5)) {
                        case 0 -> "";
                        case 1 -> old.substring(0, cut) + odd + old.substring(cut);
                        case 2 -> old.replaceFirst("(?<=:)[^,]+|^[^:]+$", Matcher.quoteReplacement(odd));
                        case 3 -> tokens.get(dice.nextInt(tokens.size()));
                        default -> old;
                    });
            lines.set(line, String.join("", tokens));
            if (dice.nextInt(6) == 0) {
                Collections.swap(lines, line, dice.nextInt(lines.size()));
            }
        }
        return (String.join("\n", lines) + "\n").getBytes(UTF_8);
    }
}
