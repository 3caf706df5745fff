package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import java.util.List;

/** AMD's cards, as its kernel driver lists them. A node of the topology with SIMD units is a GPU. */
final class AmdProbe implements GpuProbe {

    @Override
    public String command() {
        return "cat /sys/class/kfd/kfd/topology/nodes/*/properties 2>/dev/null | grep '^simd_count'; exit 0";
    }

    @Override
    public Hardware read(Exit exit, List<String> output) {
        if (!exit.ok()) {
            return Hardware.broken("cannot read the topology of AMD's driver: " + exit.describe());
        }
        List<Card> cards = output.stream()
                .filter(line -> line.matches("simd_count [1-9]\\d*"))
                .map(line -> new Card("AMD GPU", null, null))
                .toList();
        return cards.isEmpty() ? Hardware.absent("no AMD GPU") : Hardware.of(Presence.PRESENT, cards);
    }
}
