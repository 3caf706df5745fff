package gpufleet.plan;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ChangeImpactTest {
    @ParameterizedTest
    @CsvSource({
        "src/[ab].cu, src/a.cu, true",
        "src/[ab].cu, src/c.cu, false",
        "src/[!ab].cu, src/c.cu, true",
        "src/k[0-9]/**, src/k7/x/y.cu, true",
        "*.md, README.md, true",
        "*.md, docs/guide.md, false",
        "**/*.md, docs/guide.md, true",
        "**/*.md, README.md, true",
        "**.cu, src/deep/a.cu, true",
        "src/**.cu, src/deep/a.cu, true",
        "**, any/thing, true",
        "src/fft, src/fft/plan.cu, true",
        "src/fft/, src/fft/plan.cu, true",
        "src/fft, src/fftw.cu, false",
        "fft, src/fft/plan.cu, false",
        "src/*, src/deep/a.cu, true",
        "src/?.cu, src/ab.cu, false",
        "src/**/test_*.py, src/test_a.py, true",
        "#notes, #notes, true",
        "a+b (1).c, a+b (1).c, true"
    })
    void aGlobIsReadAsGitReadsItFromTheRoot(String glob, String path, boolean matches) {
        List<String> affected = ChangeImpact.affected(Map.of(glob, List.of("t")), List.of(path), new ArrayList<>());
        assertThat(affected).isEqualTo(matches ? List.of("t") : null);
    }
}
