package gpufleet.agent.gpu;

import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.JournalEvent.Presence;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.util.ExitStatus;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** OpenCL's devices by {@code clinfo}; where that is not installed, its registered drivers. */
final class OpenClProbe implements GpuProbe {
    private static final Pattern PROPERTY =
            Pattern.compile("\\[[^\\]]*/\\d+\\]\\s+CL_(?:DEVICE|DRIVER)_(NAME|TYPE|GLOBAL_MEM_SIZE|VERSION)\\s+(.*)");
    private static final Pattern CPU_DRIVER = Pattern.compile("(?i).*(pocl|intelocl|oclgrind).*");
    private static final Pattern NVIDIA = Pattern.compile("(?i).*(nvidia|tesla|geforce|quadro).*");
    private static final String DRIVER = "driver=";

    private static final Pattern ROCM = Pattern.compile("gfx\\p{XDigit}{3,}.*");

    private final Function<Needs, GpuInventory> others;

    OpenClProbe(Function<Needs, GpuInventory> others) {
        this.others = others;
    }

    @Override
    public String command() {
        return """
                [ -e /dev/nvidiactl ] || [ -e /dev/kfd ] && echo has-gpu
                command -v clinfo >/dev/null && exec clinfo --raw
                [ -d /System/Library/Frameworks/OpenCL.framework ] && echo driver=Apple
                vendors=${OCL_ICD_VENDORS:-/etc/OpenCL/vendors}
                for icd in "$vendors" "$vendors"/*.icd; do [ -f "$icd" ] && echo "driver=${icd##*/}"; done
                [ -n "${OCL_ICD_FILENAMES-}" ] && echo "$OCL_ICD_FILENAMES" | tr : '\\n' | sed 's/^/driver=/'
                exit 0
                """;
    }

    @Override
    public GpuInventory parse(ExitStatus exit, List<String> output) {
        if (!exit.ok()) {
            return GpuInventory.broken("clinfo failed: " + exit.describe());
        }
        List<Device> gpus = new ArrayList<>();
        List<Device> cpus = new ArrayList<>();
        for (Map<String, String> properties : devices(output)) {
            String memory = properties.getOrDefault("GLOBAL_MEM_SIZE", "");
            GpuInfo info = new GpuInfo(
                    properties.getOrDefault("NAME", ""),
                    null,
                    memory.matches("\\d{1,18}") ? Long.valueOf(memory) : null,
                    properties.get("VERSION"));
            boolean isGpu = properties.getOrDefault("TYPE", "").contains("GPU");
            List<Device> kind = isGpu ? gpus : cpus;
            kind.add(Device.unpinnable(info, isGpu ? Vendor.OTHER : Vendor.CPU, kind.size()));
        }
        if (!gpus.isEmpty()) {
            return pinned(gpus);
        }
        if (cpus.isEmpty()) {
            return GpuInventory.absent("no OpenCL device");
        }
        GpuInventory processor = GpuInventory.of(Presence.CPU_ONLY, cpus, "");
        return output.contains("has-gpu") || others.apply(Needs.NVIDIA).presence() == Presence.PRESENT
                ? GpuInventory.broken("it has a GPU, but OpenCL offers only the CPU (" + processor.detail()
                        + "); register the GPU's driver, or export OCL_ICD_FILENAMES in SETUP")
                : processor;
    }

    /** Each begins with its name. The driver's version follows the device's, and takes its place. */
    private static List<Map<String, String>> devices(List<String> output) {
        List<Map<String, String>> devices = new ArrayList<>();
        for (String line : output) {
            Matcher property = PROPERTY.matcher(line);
            if (line.startsWith(DRIVER)) {
                String type = CPU_DRIVER.matcher(line).matches() ? "CPU" : "GPU";
                devices.add(new HashMap<>(
                        Map.of("NAME", "OpenCL driver " + line.substring(DRIVER.length()), "TYPE", type)));
            } else if (property.matches()) {
                if (devices.isEmpty() || property.group(1).equals("NAME")) {
                    devices.add(new HashMap<>());
                }
                devices.get(devices.size() - 1)
                        .put(property.group(1), property.group(2).strip());
            }
        }
        return devices;
    }

    /** NVIDIA's and ROCm's OpenCL drivers obey their vendor's mask, so their GPUs can be shared out like CUDA's and HIP's. */
    private GpuInventory pinned(List<Device> gpus) {
        if (gpus.stream().allMatch(isGpu -> NVIDIA.matcher(isGpu.info().model()).matches())) {
            return others.apply(Needs.NVIDIA);
        }
        boolean rocm = gpus.stream()
                .allMatch(isGpu -> ROCM.matcher(isGpu.info().model()).matches());
        return rocm && others.apply(Needs.AMD).presence() != Presence.ABSENT
                ? others.apply(Needs.AMD)
                : GpuInventory.of(Presence.PRESENT, gpus, "");
    }
}
