package gpufleet.report.export;

import static java.nio.charset.StandardCharsets.UTF_8;

import gpufleet.agent.protocol.Coverage;
import gpufleet.util.Text;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.SuiteCoverage;
import java.io.IOException;
import java.io.OutputStream;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Line coverage in LCOV's format, which genhtml, editors and coverage services read. */
public final class LcovReport {
    private LcovReport() {}

    public static void write(RunResult result, OutputStream out) throws IOException {
        List<Coverage.SourceFile> files = result.coverage().stream()
                .map(SuiteCoverage::coverage)
                .reduce(Coverage::plus)
                .map(Coverage::files)
                .orElse(List.of());
        for (Coverage.SourceFile file : files) {
            Map<Integer, Integer> hits = new TreeMap<>();
            file.executedLines().forEach(line -> hits.put(line, 1));
            file.missingLines().forEach(line -> hits.put(line, 0));
            hits.remove(0);
            StringBuilder text = new StringBuilder("SF:" + Text.line(file.path()) + "\n");
            hits.forEach((line, count) -> text.append("DA:" + line + "," + count + "\n"));
            text.append("LF:" + hits.size() + "\nLH:"
                    + (hits.size() - file.missingLines().size()) + "\nend_of_record\n");
            out.write(text.toString().getBytes(UTF_8));
        }
    }
}
