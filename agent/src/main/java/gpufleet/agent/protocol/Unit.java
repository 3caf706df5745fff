package gpufleet.agent.protocol;

import java.util.List;

/** What a runner can select and start, with the tests that it must then report. */
public record Unit(String name, List<String> tests) {

    public static Unit single(String test) {
        return new Unit(test, List.of(test));
    }
}
