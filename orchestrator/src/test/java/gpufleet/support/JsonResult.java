package gpufleet.support;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The JSON result, read as a user's program would read it. */
public record JsonResult(Map<String, Object> json) {

    public static JsonResult read(Path file) throws IOException {
        return new JsonResult(JSON.std.mapFrom(file.toFile()));
    }

    public Object get(String field) {
        return json.get(field);
    }

    /** The named fields of each test, with spaces between. */
    public List<String> tests(String... fields) {
        return rows("tests", fields);
    }

    public List<String> servers(String... fields) {
        return rows("servers", fields);
    }

    public List<String> outcomes() {
        return tests("name", "outcome");
    }

    /** As in {@code {failed=1, passed=2}}. */
    public String counts() {
        return tests("outcome").stream()
                .collect(Collectors.groupingBy(outcome -> outcome, TreeMap::new, Collectors.counting()))
                .toString();
    }

    private List<String> rows(String list, String... fields) {
        return ((List<?>) json.get(list))
                .stream()
                        .map(row -> String.join(
                                " ",
                                List.of(fields).stream()
                                        .map(field -> String.valueOf(((Map<?, ?>) row).get(field)))
                                        .toList()))
                        .toList();
    }
}
