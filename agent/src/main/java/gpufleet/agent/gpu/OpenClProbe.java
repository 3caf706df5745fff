package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** OpenCL's devices by {@code clinfo}; where that is not installed, its registered drivers. */
final class OpenClProbe implements GpuProbe {
    private static final Pattern PROPERTY = Pattern.compile("\\[[^\\]]*/\\d+\\]\\s+CL_DEVICE_(NAME|TYPE)\\s+(.*)");
    private static final Pattern CPU_DRIVER = Pattern.compile("(?i).*(pocl|intelocl|oclgrind).*");
    private static final Pattern NVIDIA = Pattern.compile("(?i).*(nvidia|tesla|geforce|quadro).*");
    private static final String DRIVER = "driver=";

    private final Supplier<Hardware> nvidia;

    OpenClProbe(Supplier<Hardware> nvidia) {
        this.nvidia = nvidia;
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
    public Hardware read(Exit exit, List<String> output) {
        if (!exit.ok()) {
            return Hardware.broken("clinfo failed: " + exit.describe());
        }
        List<Card> gpus = new ArrayList<>();
        List<Card> cpus = new ArrayList<>();
        String name = "";
        for (String line : output) {
            Matcher property = PROPERTY.matcher(line);
            if (line.startsWith(DRIVER)) {
                Card unnamed = new Card("OpenCL driver " + line.substring(DRIVER.length()), null, null);
                (CPU_DRIVER.matcher(line).matches() ? cpus : gpus).add(unnamed);
            } else if (property.matches() && property.group(1).equals("NAME")) {
                name = property.group(2).strip();
            } else if (property.matches()) {
                (property.group(2).contains("GPU") ? gpus : cpus).add(new Card(name, null, null));
            }
        }
        if (!gpus.isEmpty()) {
            return pinned(gpus);
        }
        if (cpus.isEmpty()) {
            return Hardware.absent("no OpenCL device");
        }
        Hardware processor = Hardware.of(Presence.CPU_ONLY, cpus);
        return output.contains("has-gpu")
                ? Hardware.broken("it has a GPU, but OpenCL offers only the CPU (" + processor.detail()
                        + "); register the GPU's driver, or export OCL_ICD_FILENAMES in SETUP")
                : processor;
    }

    /** NVIDIA's OpenCL driver obeys CUDA's mask, so its cards can be shared out like CUDA's. */
    private Hardware pinned(List<Card> gpus) {
        if (gpus.stream().allMatch(gpu -> NVIDIA.matcher(gpu.model()).matches())) {
            return nvidia.get();
        }
        return Hardware.of(Presence.PRESENT, gpus);
    }
}
