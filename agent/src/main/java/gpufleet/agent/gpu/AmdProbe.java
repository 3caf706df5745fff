package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** AMD's cards, by {@code rocm-smi} or {@code amd-smi}; where neither is installed, by the kernel driver's topology. */
final class AmdProbe implements GpuProbe {
    private static final String QUERY = """
            PATH=$PATH:/opt/rocm/bin
            if command -v rocm-smi >/dev/null; then
              rocm-smi --showuniqueid --showproductname --showdriverversion --showmeminfo vram --json
            elif command -v amd-smi >/dev/null; then
              amd-smi static --asic --vram --driver --json && amd-smi metric --mem-usage --json
            else
              echo no-tool
            fi
            """;

    /** A node of the topology with SIMD units is a GPU. */
    private static final String TOPOLOGY =
            "cat /sys/class/kfd/kfd/topology/nodes/*/properties 2>/dev/null | grep '^simd_count'\n";

    private static final String RUNTIME_MASK = "ROCR_VISIBLE_DEVICES";

    /** These count within the runtime's mask. HIP reads the first that is set. */
    private static final List<String> INNER_MASKS =
            List.of("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL");

    private final List<String> allowed;
    private boolean hasTool;

    AmdProbe(List<String> allowed) {
        this.allowed = allowed;
    }

    @Override
    public String command() {
        return Masks.echo(RUNTIME_MASK)
                + INNER_MASKS.stream().map(Masks::echo).collect(Collectors.joining())
                + TOPOLOGY
                + QUERY;
    }

    @Override
    public String toolkitCommand() {
        return "read -r rocm 2>/dev/null < \"${ROCM_PATH:-/opt/rocm}/.info/version\"; echo \"${rocm:+" + TOOLKIT
                + "ROCm $rocm}\" | grep .\n";
    }

    @Override
    public Hardware read(Exit exit, List<String> output) {
        int inTopology = (int) output.stream()
                .filter(line -> line.matches("simd_count [1-9]\\d*"))
                .count();
        List<AmdReport> reports = AmdReport.of(output);
        hasTool = exit.ok() && !reports.isEmpty();
        if (hasTool) {
            return visible(reports, output);
        } else if (inTopology == 0 && !exit.timedOut()) {
            // The tools come with the compiler, so many servers without a card have them.
            return Hardware.absent("no AMD GPU");
        } else if (!output.contains("no-tool")) {
            return Hardware.broken(
                    ("AMD's tool listed no card (" + exit.describe() + ") " + complaint(output)).strip());
        }
        Card unnamed = new Card("AMD GPU", null, null, null);
        return unconfined(IntStream.range(0, inTopology)
                .mapToObj(i -> Device.unconfined(unnamed, Vendor.AMD, i))
                .toList());
    }

    @Override
    public Optional<String> gaugeCommand(List<Device> devices) {
        return hasTool ? Optional.of(QUERY) : Optional.empty();
    }

    /** The tools do not agree on how to say which process is on which card, so only the cards are read. */
    @Override
    public Reading readGauges(List<String> output) {
        Map<String, Reading.Gauge> gauges = new HashMap<>();
        for (AmdReport report : AmdReport.of(output)) {
            Reading.Gauge gauge = new Reading.Gauge(report.used(), 0);
            report.uuid().ifPresent(uuid -> gauges.put(uuid, gauge));
            gauges.put(device(report, false).id(), gauge);
        }
        return new Reading(gauges, List.of(), complaint(output));
    }

    private Hardware visible(List<AmdReport> reports, List<String> output) {
        if (reports.stream()
                        .flatMap(report -> report.uuid().stream())
                        .distinct()
                        .count()
                < reports.size()) {
            return unconfined(
                    reports.stream().map(report -> device(report, false)).toList());
        }
        List<Device> all = reports.stream().map(report -> device(report, true)).toList();
        List<Device> visible = all;
        boolean byNumber = false;
        Optional<List<String>> inner = INNER_MASKS.stream()
                .flatMap(name -> Masks.printed(name, output).stream())
                .findFirst();
        for (List<String> mask : Stream.concat(Masks.printed(RUNTIME_MASK, output).stream(), inner.stream())
                .toList()) {
            List<Device> within = visible;
            visible = Masks.apply(mask, within, device -> Integer.toString(within.indexOf(device)));
            byNumber |= Masks.byNumber(mask);
        }
        List<Device> usable = allowed.isEmpty()
                ? visible
                : Masks.named(
                        allowed,
                        visible,
                        device -> reports.get(all.indexOf(device)).index());
        if (usable.isEmpty()) {
            return Hardware.broken("GPUS and the inherited masks leave none of its " + all.size() + " AMD cards");
        }
        String remark = "the numbers in the inherited mask were read in the order of AMD's tool, which may not be the"
                + " runtime's. Name the cards by UUID to be sure";
        boolean unsure = byNumber && all.size() > 1 && !reports.get(0).inRuntimeOrder();
        return Hardware.of(Presence.PRESENT, usable, unsure ? remark : "");
    }

    private Hardware unconfined(List<Device> devices) {
        return allowed.isEmpty() || devices.size() == 1
                ? Hardware.of(Presence.PRESENT, devices, "")
                : Hardware.broken("its AMD cards have no unique ids, so GPUS cannot choose among them; export "
                        + RUNTIME_MASK + " in SETUP instead");
    }

    private static Device device(AmdReport report, boolean confined) {
        Card card = report.card(confined);
        return card.uuid() == null
                ? Device.unconfined(
                        card, Vendor.AMD, report.index().matches("\\d{1,9}") ? Integer.parseInt(report.index()) : 0)
                : new Device(card, Vendor.AMD, card.uuid(), card.uuid(), false);
    }

    private static String complaint(List<String> output) {
        return output.stream()
                .filter(line -> line.matches("(?i).*(error|fail|unable).*"))
                .limit(3)
                .collect(Collectors.joining(" "));
    }
}
