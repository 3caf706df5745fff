package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** NVIDIA's cards and MIG slices, within both the {@code GPUS} setting and any inherited mask. */
final class NvidiaProbe implements GpuProbe {
    private static final Pattern ROW =
            Pattern.compile("(\\d+), (GPU-[\\w-]+), ([^,]*), ([^,]*), ([^,]*), ([^,]*), (.+)");
    private static final Pattern LISTED = Pattern.compile("GPU \\d+: .*\\(UUID: (GPU-[\\w-]+)\\)");
    private static final Pattern SLICE =
            Pattern.compile(" +MIG (\\S*?(\\d{1,6})gb\\S*) +Device +\\d+: \\(UUID: (MIG-[\\w/-]+)\\)");
    private static final Pattern GAUGE = Pattern.compile("(GPU-[\\w-]+), ([^,]*), ([^,]*)");
    private static final Pattern USER = Pattern.compile("(GPU-[\\w-]+), (\\d{1,10}), ([^,]*), (.*)");
    private static final Pattern NUMBER = Pattern.compile("\\d{1,12}");
    private static final Pattern FAILED = Pattern.compile("(?i)is lost|requires reset|unknown error|ERR!");
    private static final String MASK = "CUDA_VISIBLE_DEVICES";
    private static final String ORDER = "CUDA_DEVICE_ORDER";
    private static final String GRANT = "GPUFLEET_GRANT";
    private static final String CSV = " --format=csv,noheader,nounits";
    private static final String USERS = "users:";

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
                """ + Masks.echo(MASK) + Masks.echo(ORDER) + Masks.echo(GRANT) + """
                fields=index,uuid,driver_version,compute_mode,mig.mode.current,memory.total,name
                rows=$(nvidia-smi --query-gpu=$fields --format=csv,noheader,nounits)
                status=$?
                echo "$rows"
                case $rows in *', Enabled, '*) nvidia-smi -L || exit ;; esac
                exit $status
                """;
    }

    @Override
    public String toolkitCommand() {
        return "nvcc --version 2>/dev/null | sed -n 's/.*release.*, V/" + TOOLKIT + "CUDA /p'\n";
    }

    @Override
    public Hardware read(Exit exit, List<String> output) {
        if (output.contains("no-tool")) {
            return output.contains("driver-loaded")
                    ? Hardware.broken("NVIDIA's driver is loaded, but nvidia-smi is not on the PATH; add it in SETUP")
                    : Hardware.absent("no nvidia-smi");
        }
        List<Matcher> rows =
                output.stream().map(ROW::matcher).filter(Matcher::matches).toList();
        if (!exit.ok() || rows.isEmpty()) {
            List<String> said = output.stream()
                    .filter(line -> !line.startsWith("CUDA_") && !line.startsWith(GRANT))
                    .toList();
            return Hardware.broken(
                    ("nvidia-smi listed no card (" + exit.describe() + ") " + String.join(" ", said)).strip());
        }
        return usable(rows, output);
    }

    private Hardware usable(List<Matcher> rows, List<String> output) {
        Map<String, String> indexes = new HashMap<>();
        Set<String> unfit = new HashSet<>();
        List<Device> all = new ArrayList<>();
        for (Matcher row : rows) {
            indexes.put(row.group(2), row.group(1));
            all.addAll(devices(row, output));
            if (row.group(4).equals("Prohibited") || FAILED.matcher(row.group()).find()) {
                unfit.add(row.group(2));
            }
        }
        Function<Device, String> index = device -> indexes.getOrDefault(device.gauge(), "");
        Optional<List<String>> mask = Masks.printed(MASK, output);
        boolean granted = Masks.printed(GRANT, output).isPresent();
        List<Device> visible = mask.map(ids -> Masks.apply(ids, all, index)).orElse(all);
        List<Device> usable = (allowed.isEmpty() ? visible : Masks.named(allowed, visible, index))
                .stream()
                        .filter(device -> !unfit.contains(device.gauge()))
                        // Slurm's numbers also hold on a job's other nodes, and this node's UUIDs do not.
                        .map(device -> granted && !device.slice() ? device.called(index.apply(device)) : device)
                        .toList();
        if (usable.isEmpty()) {
            return Hardware.broken((granted ? "Slurm's grant (see --gres in SLURM)" : "GPUS, CUDA_VISIBLE_DEVICES")
                    + ", and the cards' modes and health leave none of its " + rows.size() + " NVIDIA cards");
        }
        return Hardware.of(
                Presence.PRESENT, usable, mask.filter(Masks::byNumber).isPresent() ? remarkOnOrder(rows, output) : "");
    }

    private static String remarkOnOrder(List<Matcher> rows, List<String> output) {
        boolean unsure = rows.stream().map(row -> row.group(7)).distinct().count() > 1
                && !output.contains(ORDER + "=PCI_BUS_ID");
        return unsure
                ? "CUDA numbers unlike cards in an order of its own; the numbers in CUDA_VISIBLE_DEVICES"
                        + " were read as nvidia-smi's. Name the cards by UUID to be sure"
                : "";
    }

    /** One lost card can spoil the answer for all, so each is then asked alone. */
    @Override
    public Optional<String> gaugeCommand(List<Device> devices) {
        String query = "nvidia-smi --query-gpu=uuid,memory.used,ecc.errors.uncorrected.volatile.total" + CSV;
        String cards = Bash.join(devices.stream().map(Device::gauge).distinct().toList());
        return Optional.of(query + " || for card in " + cards + "; do " + query + " -i $card; done\necho " + USERS
                + "\nnvidia-smi --query-compute-apps=gpu_uuid,pid,used_memory,process_name" + CSV);
    }

    @Override
    public Reading readGauges(List<String> output) {
        Map<String, Reading.Gauge> gauges = new HashMap<>();
        List<Reading.User> users = new ArrayList<>();
        Set<String> complaints = new LinkedHashSet<>();
        boolean inUsers = false;
        for (String line : output) {
            Matcher row = (inUsers ? USER : GAUGE).matcher(line);
            if (line.equals(USERS)) {
                inUsers = true;
            } else if (!row.matches() || (!inUsers && FAILED.matcher(line).find())) {
                complaints.add(line.strip());
            } else if (inUsers) {
                users.add(new Reading.User(
                        row.group(1), Long.parseLong(row.group(2)), row.group(4), bytes(row.group(3))));
            } else {
                long errors = NUMBER.matcher(row.group(3)).matches() ? Long.parseLong(row.group(3)) : 0;
                gauges.put(row.group(1), new Reading.Gauge(bytes(row.group(2)), errors));
            }
        }
        return new Reading(gauges, users, String.join(" ", complaints).strip());
    }

    /** A card in MIG mode computes only through its slices, whose profile names hold their rounded size. */
    private static List<Device> devices(Matcher row, List<String> output) {
        String uuid = row.group(2);
        String driver = row.group(3).startsWith("[") ? null : row.group(3);
        if (!row.group(5).equals("Enabled")) {
            Card card = new Card(row.group(7), uuid, bytes(row.group(6)), driver);
            return List.of(
                    new Device(card, Vendor.NVIDIA, uuid, uuid, row.group(4).startsWith("Exclusive")));
        }
        List<Device> slices = new ArrayList<>();
        String parent = "";
        for (String line : output) {
            Matcher listed = LISTED.matcher(line);
            Matcher slice = SLICE.matcher(line);
            if (listed.matches()) {
                parent = listed.group(1);
            } else if (slice.matches() && parent.equals(uuid)) {
                long memory = Long.parseLong(slice.group(2)) * 1_000_000_000;
                Card card = new Card(row.group(7) + " MIG " + slice.group(1), slice.group(3), memory, driver);
                slices.add(new Device(card, Vendor.NVIDIA, slice.group(3), uuid, false));
            }
        }
        return slices;
    }

    /** {@code [N/A]} and its like are unknown, not zero. */
    private static @Nullable Long bytes(String mebibytes) {
        return NUMBER.matcher(mebibytes).matches() ? Long.parseLong(mebibytes) << 20 : null;
    }
}
