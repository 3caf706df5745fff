package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** NVIDIA's cards, within both the {@code GPUS} setting and the mask that the login or the set-up left. */
final class NvidiaProbe implements GpuProbe {
    private static final Pattern ROW = Pattern.compile("(\\d+), (GPU-[\\w-]+), ([^,]*), (.+)");
    private static final String MASK = "mask=";
    private static final String NO_TOOL = "no-tool";
    private static final String DRIVER = "driver-loaded";

    private final List<String> allowed;

    NvidiaProbe(List<String> allowed) {
        this.allowed = allowed;
    }

    @Override
    public String command() {
        return """
                if ! command -v nvidia-smi >/dev/null; then
                  [ -e /dev/nvidiactl ] && echo driver-loaded
                  echo no-tool
                  exit 0
                fi
                [ -n "${CUDA_VISIBLE_DEVICES+set}" ] && echo "mask=$CUDA_VISIBLE_DEVICES"
                nvidia-smi --query-gpu=index,uuid,memory.total,name --format=csv,noheader,nounits
                """;
    }

    @Override
    public Hardware read(Exit exit, List<String> output) {
        if (output.contains(NO_TOOL)) {
            return output.contains(DRIVER)
                    ? Hardware.broken("NVIDIA's driver is loaded, but nvidia-smi is not on the PATH; add it in SETUP")
                    : Hardware.absent("no nvidia-smi");
        }
        List<String> masks = output.stream().filter(l -> l.startsWith(MASK)).toList();
        List<String> said = output.stream().filter(l -> !l.startsWith(MASK)).toList();
        List<Matcher> rows =
                said.stream().map(ROW::matcher).filter(Matcher::matches).toList();
        if (!exit.ok() || rows.isEmpty()) {
            return Hardware.broken(
                    ("nvidia-smi listed no card (" + exit.describe() + ") " + String.join(" ", said)).strip());
        }
        List<Card> cards = new ArrayList<>();
        for (Matcher row : rows) {
            boolean visible = masks.stream()
                    .allMatch(
                            mask -> names(List.of(mask.substring(MASK.length()).split(" *, *")), row));
            if (visible && (allowed.isEmpty() || names(allowed, row))) {
                Long memory = row.group(3).matches("\\d{1,12}") ? Long.parseLong(row.group(3)) << 20 : null;
                cards.add(new Card(row.group(4), row.group(2), memory));
            }
        }
        return cards.isEmpty()
                ? Hardware.broken("GPUS and CUDA_VISIBLE_DEVICES leave none of its " + rows.size() + " NVIDIA cards")
                : Hardware.of(Presence.PRESENT, cards);
    }

    /** CUDA takes an index or the start of a UUID. */
    private static boolean names(List<String> ids, Matcher row) {
        return ids.stream()
                .anyMatch(id -> id.equals(row.group(1))
                        || (id.startsWith("GPU-") && row.group(2).startsWith(id)));
    }
}
