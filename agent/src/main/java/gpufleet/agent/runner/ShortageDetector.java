package gpufleet.agent.runner;

import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** Watches any runner's output for each {@link Shortage}. */
public final class ShortageDetector {
    private static final List<Shortage> ALL = List.of(Shortage.values());

    private final Set<Shortage> found = EnumSet.noneOf(Shortage.class);

    public void read(String line) {
        for (Shortage shortage : ALL) {
            if (!found.contains(shortage) && shortage.isIn(line)) {
                found.add(shortage);
            }
        }
    }

    public Set<Shortage> found() {
        return Set.copyOf(found);
    }
}
