package gpufleet.agent.host;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;

class SecretMaskerTest {
    @Property(seed = "1", tries = 200)
    void aSecretIsFoundHoweverTheOutputIsCut(@ForAll @IntRange(min = 1, max = 60) int piece) throws IOException {
        SecretMasker masker = new SecretMasker();
        masker.add("-----KEY\n  zwölf Bären\n");
        byte[] output = "a zwölf Bären\nhttps://t0ken@h/x ssh://git@h ftp://me:pass@h me@h".getBytes(UTF_8);
        ByteArrayOutputStream log = new ByteArrayOutputStream();
        try (OutputStream out = masker.filter(log, true)) {
            for (int at = 0; at < output.length; at += piece) {
                out.write(output, at, Math.min(piece, output.length - at));
            }
        }
        assertThat(log.toString(UTF_8)).isEqualTo("a ***\nhttps://h/x ssh://git@h ftp://me@h me@h");
    }

    @Example
    void testsThatDifferOnlyInAUrlKeepTheirNames() {
        assertThat(new SecretMasker().maskField("name", "parse[http://a:b@h]")).isEqualTo("parse[http://a:b@h]");
    }

    @Example
    void everyFieldIsMaskedExceptThoseThatTheControllerMatches() {
        SecretMasker masker = new SecretMasker();
        masker.add("cuda");

        assertThat(masker.maskField("a field of the future", "cuda at http://me:pw@h"))
                .isEqualTo("*** at http://h");
        assertThat(masker.maskField("test", "cuda_add")).isEqualTo("***_add");
        assertThat(masker.maskField("backend", "cuda")).isEqualTo("cuda");
    }
}
