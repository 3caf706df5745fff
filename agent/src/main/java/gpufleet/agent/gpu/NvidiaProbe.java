package gpufleet.agent.gpu;

import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.JournalEvent.Presence;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ExitStatus;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** NVIDIA's GPUs and MIG slices, within both the {@code GPUS} setting and any inherited mask. */
final class NvidiaProbe implements GpuProbe {
    /** A Jetson's UUID lacks the "GPU-" prefix. */
    private static final String UUID = "(GPU-[\\w-]+|\\p{XDigit}{8}-[\\w-]+)";

    /** WSL keeps nvidia-smi in this folder, which an ssh login lacks on its PATH. */
    private static final String FIND_TOOL = "PATH=$PATH:/usr/lib/wsl/lib\n";

    private static final String JETSON = "jetson";
    private static final Pattern ROW =
            Pattern.compile("(\\d+), " + UUID + ", ([^,]*), ([^,]*), ([^,]*), ([^,]*), (.+)");
    private static final Pattern LISTED = Pattern.compile("GPU \\d+: .*\\(UUID: (GPU-[\\w-]+)\\)");
    private static final Pattern SLICE =
            Pattern.compile(" +MIG (\\S*?(\\d{1,6})gb\\S*) +Device +\\d+: \\(UUID: (MIG-[\\w/-]+)\\)");
    private static final Pattern DEVICE_ROW = Pattern.compile(UUID + ", ([^,]*), ([^,]*)");
    private static final Pattern PROCESS_ROW = Pattern.compile(UUID + ", (\\d{1,10}), ([^,]*), (.*)");
    private static final Pattern NUMBER = Pattern.compile("\\d{1,12}");
    private static final Pattern FAILED = Pattern.compile("(?i)is lost|requires reset|unknown error|ERR!");
    private static final String MASK = "CUDA_VISIBLE_DEVICES";
    private static final String ORDER = "CUDA_DEVICE_ORDER";
    private static final String CSV = " --format=csv,noheader,nounits";
    private static final String PROCESSES = "users:";

    private final List<String> allowed;

    NvidiaProbe(List<String> allowed) {
        this.allowed = allowed;
    }

    @Override
    public String command() {
        return FIND_TOOL + """
                if [ -e /etc/nv_tegra_release ] || grep -qsi tegra /sys/devices/soc0/family; then echo jetson; fi
                if ! command -v nvidia-smi >/dev/null; then
                  [ -e /dev/nvidiactl ] && echo driver-loaded
                  echo no-tool
                  exit 0
                fi
                """ + VisibleDevices.echo(MASK) + VisibleDevices.echo(ORDER)
                + VisibleDevices.echo(VisibleDevices.GRANT)
                + """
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
    public GpuInventory parse(ExitStatus exit, List<String> output) {
        if (output.contains(JETSON) && exit.ok() && output.stream().noneMatch(ROW.asMatchPredicate())) {
            // JetPack 5 has no nvidia-smi.
            GpuInfo gpu = new GpuInfo("NVIDIA Jetson", null, null, null);
            return GpuInventory.of(Presence.PRESENT, List.of(Device.unpinnable(gpu, Vendor.NVIDIA, 0)), "");
        } else if (output.contains("no-tool")) {
            return output.contains("driver-loaded")
                    ? GpuInventory.broken(
                            "NVIDIA's driver is loaded, but nvidia-smi is not on the PATH; add it in SETUP")
                    : GpuInventory.absent("no nvidia-smi");
        }
        List<Matcher> rows =
                output.stream().map(ROW::matcher).filter(Matcher::matches).toList();
        if (!exit.ok() || rows.isEmpty()) {
            List<String> errors = output.stream()
                    .filter(line -> !line.startsWith("CUDA_") && !line.startsWith(VisibleDevices.GRANT))
                    .toList();
            return GpuInventory.broken(
                    ("nvidia-smi listed no GPU (" + exit.describe() + ") " + String.join(" ", errors)).strip());
        }
        return usable(rows, output);
    }

    private GpuInventory usable(List<Matcher> rows, List<String> output) {
        Map<String, String> indexes = new HashMap<>();
        Set<String> unusable = new HashSet<>();
        List<Device> all = new ArrayList<>();
        for (Matcher row : rows) {
            indexes.put(row.group(2), row.group(1));
            all.addAll(devices(row, output));
            if (row.group(4).equals("Prohibited") || FAILED.matcher(row.group()).find()) {
                unusable.add(row.group(2));
            }
        }
        Function<Device, String> index = device -> indexes.getOrDefault(device.parentId(), "");
        Optional<List<String>> mask = VisibleDevices.printed(MASK, output);
        boolean granted = VisibleDevices.printed(VisibleDevices.GRANT, output).isPresent();
        List<Device> visible =
                mask.map(ids -> VisibleDevices.apply(ids, all, index)).orElse(all);
        List<Device> usable = (allowed.isEmpty() ? visible : VisibleDevices.named(allowed, visible, index))
                .stream()
                        .filter(device -> !unusable.contains(device.parentId()))
                        // Masks keep Slurm's numbers, which unlike UUIDs are valid on a job's other nodes. CUDA is not
                        // known to accept a Jetson's UUID.
                        .map(device -> device.isMigSlice()
                                ? device
                                : device.withIndex(
                                        index.apply(device),
                                        granted || !device.id().startsWith("GPU-")))
                        .toList();
        if (usable.isEmpty()) {
            return GpuInventory.broken((granted ? "Slurm's grant (see --gres in SLURM)" : "GPUS, CUDA_VISIBLE_DEVICES")
                    + ", and the GPUs' modes and health leave none of its " + rows.size() + " NVIDIA GPUs");
        }
        return GpuInventory.of(
                Presence.PRESENT,
                usable,
                mask.filter(VisibleDevices::byNumber).isPresent() ? noteOnOrder(rows, output) : "");
    }

    private static String noteOnOrder(List<Matcher> rows, List<String> output) {
        boolean unsure = rows.stream().map(row -> row.group(7)).distinct().count() > 1
                && !output.contains(ORDER + "=PCI_BUS_ID");
        return unsure
                ? "CUDA numbers unlike GPUs in an order of its own; the numbers in CUDA_VISIBLE_DEVICES"
                        + " were read as nvidia-smi's. Name the GPUs by UUID to be sure"
                : "";
    }

    /** One failed GPU can make the query for all fail, so in that case each is queried alone. */
    @Override
    public Optional<String> sampleCommand(List<Device> devices) {
        if (!devices.stream().allMatch(Device::isPinnable)) {
            return Optional.empty();
        }
        String query = "nvidia-smi --query-gpu=uuid,memory.used,ecc.errors.uncorrected.volatile.total" + CSV;
        String gpus =
                Bash.join(devices.stream().map(Device::parentId).distinct().toList());
        // The two queries run at once, since each can take a tenth of a second to start.
        return Optional.of(FIND_TOOL + "nvidia-smi --query-compute-apps=gpu_uuid,pid,used_memory,process_name" + CSV
                + " 2>&1 | {\n" + query + " < /dev/null || for gpu in " + gpus + "; do " + query
                + " -i $gpu < /dev/null; done\necho " + PROCESSES + "\ncat\n}");
    }

    @Override
    public GpuSample parseSample(List<String> output) {
        Map<String, GpuSample.DeviceSample> devices = new HashMap<>();
        List<GpuSample.GpuProcess> processes = new ArrayList<>();
        Set<String> errorLines = new LinkedHashSet<>();
        boolean inProcesses = false;
        for (String line : output) {
            Matcher row = (inProcesses ? PROCESS_ROW : DEVICE_ROW).matcher(line);
            if (line.equals(PROCESSES)) {
                inProcesses = true;
            } else if (!row.matches() || (!inProcesses && FAILED.matcher(line).find())) {
                errorLines.add(line.strip());
            } else if (inProcesses) {
                processes.add(new GpuSample.GpuProcess(
                        row.group(1), Long.parseLong(row.group(2)), row.group(4), bytes(row.group(3))));
            } else {
                long errors = NUMBER.matcher(row.group(3)).matches() ? Long.parseLong(row.group(3)) : 0;
                devices.put(row.group(1), new GpuSample.DeviceSample(bytes(row.group(2)), errors));
            }
        }
        return new GpuSample(devices, processes, String.join(" ", errorLines).strip());
    }

    /** The GPU itself or, in MIG mode, its slices. A slice's rounded size is read from its profile's name. */
    private static List<Device> devices(Matcher row, List<String> output) {
        String uuid = row.group(2);
        String driver = row.group(3).startsWith("[") ? null : row.group(3);
        if (!row.group(5).equals("Enabled")) {
            GpuInfo gpu = new GpuInfo(row.group(7), uuid, bytes(row.group(6)), driver);
            return List.of(
                    new Device(gpu, Vendor.NVIDIA, uuid, uuid, row.group(4).startsWith("Exclusive")));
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
                GpuInfo gpu = new GpuInfo(row.group(7) + " MIG " + slice.group(1), slice.group(3), memory, driver);
                slices.add(new Device(gpu, Vendor.NVIDIA, slice.group(3), uuid, false));
            }
        }
        return slices;
    }

    /** {@code [N/A]} and its like are unknown, not zero. */
    private static @Nullable Long bytes(String mebibytes) {
        return NUMBER.matcher(mebibytes).matches() ? Long.parseLong(mebibytes) << 20 : null;
    }
}
