package gpufleet.report.export;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SourceLocatorTest {
    private final SourceLocator locator = new SourceLocator(List.of(
            "tests/sum.cc",
            "src/gemm.cu",
            "core.py",
            "pkg/core.py",
            "src/test/java/a/SumTest.java",
            "a/util.h",
            "b/util.h",
            "test/base.jl"));

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
    /home/ann/work/tests/sum.cc:12: Failure                              | tests/sum.cc:12
    ../../src/gemm.cu(40): error: identifier is undefined                | src/gemm.cu:40
    File "/home/ann/work/pkg/core.py", line 7, in add                    | pkg/core.py:7
    /usr/lib/python3/dist-packages/numpy/core.py:1: in f; core.py:3: X   | core.py:3
    at org.junit.Assert.fail(Assert.java:89) at a.SumTest.adds(SumTest.java:21) | src/test/java/a/SumTest.java:21
    [ERROR] /w/src/test/java/a/SumTest.java:[5,9] cannot find symbol     | src/test/java/a/SumTest.java:5
    Test Failed at /w/test/base.jl:33                                    | test/base.jl:33
    util.h:3: which of the two is not known                              |
    """)
    void theFirstLineOfTheRepositoryIsFound(String output, String place) {
        assertThat(locator.firstIn(output)
                        .map(found -> found.file() + ":" + found.line())
                        .orElse(null))
                .isEqualTo(place);
    }
}
