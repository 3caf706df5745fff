package gpufleet.agent.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one process took; its tests share this. Memory is sampled, in bytes, and null where it could not be read.
 *
 * @param process a number that no other process of the job has
 * @param cards their UUIDs
 * @param gpuMemory the peak on any one card
 * @param onCard whether it was seen using a card; null if there was no chance to look
 * @param figures null if it printed none
 * @param node the host that Slurm ran it on; null on a plain server
 */
@StoredNames("process began seconds cards memory gpuMemory onCard figures node")
public record Usage(
        int process,
        long began,
        double seconds,
        List<String> cards,
        @Nullable Long memory,
        @Nullable Long gpuMemory,
        @Nullable Boolean onCard,
        @Nullable List<Figure> figures,
        @Nullable String node) {
    public Usage {
        cards = List.copyOf(cards);
    }
}
