package gpufleet.agent.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.pattern.TestPattern;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.LineSplitter;
import java.io.IOException;
import java.io.OutputStream;
import java.io.StringWriter;
import java.util.ArrayList;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TextTest {

    @Property(seed = "1", tries = 150)
    void bashReadsBackWhatWasQuoted(
            @ForAll
                    @Chars({'a', ' ', '\'', '"', '$', '`', '\\', '\n', '*', '~', '!', '#', '=', ';', '{', ',', '}', 'é'
                    })
                    String text)
            throws IOException {
        Process bash = new ProcessBuilder("bash").start();
        try (OutputStream script = bash.getOutputStream()) {
            script.write(("printf '<%s>' " + Bash.quote(text)).getBytes(UTF_8));
        }

        assertThat(new String(bash.getInputStream().readAllBytes(), UTF_8)).isEqualTo("<" + text + ">");
    }

    @Property(seed = "2")
    void aJournalLineHoldsAnyText(@ForAll String text) throws IOException {
        JournalEvent event = new JournalEvent.Notice(text);
        StringWriter written = new StringWriter();
        JournalFormat.writeLine(written, event, (field, same) -> same);
        String line = written.toString();

        assertThat(line.indexOf('\n')).isEqualTo(line.length() - 1);
        assertThat(JournalFormat.parse(line)).contains(event);
    }

    @Property(seed = "3")
    void linesDoNotDependOnHowTheBytesArrive(@ForAll @IntRange(min = 1, max = 30) int piece) {
        byte[] bytes = "größe\r\n\n0123456789abc\nend".getBytes(UTF_8);
        List<String> lines = new ArrayList<>();
        try (LineSplitter stream = new LineSplitter(10, lines::add)) {
            for (int at = 0; at < bytes.length; at += piece) {
                stream.write(bytes, at, Math.min(piece, bytes.length - at));
            }
        }

        assertThat(lines).containsExactly("größe", "", "0123456789", "abc", "end");
    }

    @ParameterizedTest
    @CsvSource(textBlock = """
            hat.test.TestA#add, hat.test.TestA#add,  true
            hat.test.TestA,     hat.test.TestA#add,  true
            TestA#a*,           hat.test.TestA#add,  true
            TestA,              hat.test.TestAB#add, false
            TestA#ad,           hat.test.TestA#add,  false
            sh,                 check.sh,            false
            f[1].?,             f[1].x,              true
            f[1],               f1,                  false
            """)
    void patternsMatchWholeNames(String pattern, String name, boolean matches) {
        assertThat(new TestPattern(pattern).matches(name)).isEqualTo(matches);
    }
}
