package gpufleet.agent.work;

import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Unit;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** The part of a suite that the {@code TEST} arguments choose. */
record Selection(List<Unit> units, List<String> matched, int leftOut) {

    static Selection of(List<Unit> listed, List<String> arguments) {
        if (arguments.isEmpty()) {
            return new Selection(listed, List.of(), 0);
        }
        List<TestPattern> patterns = arguments.stream().map(TestPattern::new).toList();
        List<Unit> units = new ArrayList<>();
        Set<String> matched = new LinkedHashSet<>();
        int leftOut = 0;
        for (Unit unit : listed) {
            List<String> chosen = new ArrayList<>();
            for (String test : unit.tests()) {
                List<TestPattern> hits =
                        patterns.stream().filter(p -> p.matches(test)).toList();
                hits.forEach(hit -> matched.add(hit.text()));
                if (!hits.isEmpty()) {
                    chosen.add(test);
                }
            }
            if (chosen.isEmpty()) {
                leftOut++;
            } else {
                units.addAll(
                        chosen.equals(unit.tests())
                                ? List.of(unit)
                                : chosen.stream().map(Unit::single).toList());
            }
        }
        return new Selection(units, List.copyOf(matched), leftOut);
    }
}
