package gpufleet.agent.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The part of one suite on one backend that falls to one job of a pool: what all of its {@code cuts} give it.
 *
 * @param done tests and open units that the member from whom this was moved had finished
 */
@StoredNames("cuts done")
public record Share(List<Cut> cuts, List<String> done) {
    @StoredNames("split owners")
    public record Cut(Split split, List<Integer> owners) {}

    /** @param test null if the unit must stay whole */
    public boolean holds(String unit, @Nullable String test) {
        for (Cut cut : cuts) {
            if (!cut.owners().contains(cut.split().owner(unit, test))) {
                return false;
            }
        }
        return true;
    }
}
