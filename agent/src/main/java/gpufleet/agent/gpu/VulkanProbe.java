package gpufleet.agent.gpu;

import gpufleet.agent.protocol.GpuInfo;
import gpufleet.agent.protocol.JournalEvent.Presence;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.ResourceText;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Finds Vulkan's devices, driver by driver. The loader can hide a driver, but nothing can hide one of two identical
 * GPUs. So the tests get the drivers of one vendor, and each process leases all GPUs of those drivers.
 */
final class VulkanProbe implements GpuProbe {
    private static final Pattern PROPERTY =
            Pattern.compile("\\s*(manifest|vendorID|deviceType|deviceName|deviceUUID)\\s*= (.*)");
    private static final Pattern SOFTWARE = Pattern.compile("(?i)llvmpipe|swiftshader");

    /**
     * Loaders before 1.3.207 know only VK_ICD_FILENAMES. The last line disables software drivers even if a test chooses
     * its own drivers.
     */
    private static final String ONLY_THESE_DRIVERS = """
            export VK_DRIVER_FILES=%1$s VK_ICD_FILENAMES=%1$s
            unset VK_ADD_DRIVER_FILES
            export VK_LOADER_DRIVERS_DISABLE="${VK_LOADER_DRIVERS_DISABLE:+$VK_LOADER_DRIVERS_DISABLE,}*lvp*,*swiftshader*"
            """;

    private final List<String> allowed;
    private final Function<Needs, GpuInventory> others;

    /** @param uuid its hexadecimal digits; empty if unknown */
    private record Offer(String manifest, String name, Vendor vendor, String uuid) {
        GpuInfo info() {
            return new GpuInfo(name, null, null, null);
        }

        /**
         * Whether the UUID is the one that nvidia-smi shows. WSL's Direct3D driver and AMD's drivers invent their own.
         */
        boolean hasMakersUuid() {
            return !uuid.isEmpty() && manifest.matches(".*nvidia[^/]*");
        }

        boolean is(Device device) {
            return device.parentId().replace("-", "").equalsIgnoreCase("GPU" + uuid);
        }
    }

    VulkanProbe(List<String> allowed, Function<Needs, GpuInventory> others) {
        this.allowed = allowed;
        this.others = others;
    }

    @Override
    public String command() {
        return "lister=" + Bash.quote(resource("vulkan_devices.py")) + "\n" + resource("vulkan.sh");
    }

    @Override
    public GpuInventory parse(ExitStatus exit, List<String> output) {
        if (!exit.ok()) {
            return GpuInventory.broken("listing Vulkan's devices failed: " + exit.describe());
        }
        List<Offer> offers = offers(output);
        // Only an entire driver can be hidden, so one that also offers the CPU cannot be used.
        List<String> software = manifests(of(Vendor.CPU, offers));
        List<Offer> gpus = offers.stream()
                .filter(offer -> !software.contains(offer.manifest()))
                .toList();
        for (Vendor vendor : List.of(Vendor.NVIDIA, Vendor.AMD, Vendor.OTHER)) {
            List<Offer> chosen = of(vendor, gpus);
            if (!chosen.isEmpty()) {
                return confined(vendor, chosen, gpus);
            }
        }
        if (offers.isEmpty()) {
            return GpuInventory.absent(
                    output.stream().anyMatch(PROPERTY.asMatchPredicate())
                            ? "no Vulkan driver offers a device"
                            : "no Vulkan driver");
        }
        GpuInventory processor = GpuInventory.of(Presence.CPU_ONLY, unnamed(of(Vendor.CPU, offers), Vendor.CPU), "");
        return output.contains("has-gpu") || others.apply(Needs.NVIDIA).presence() != Presence.ABSENT
                ? GpuInventory.broken("it has a GPU, but Vulkan offers only the CPU (" + processor.detail()
                        + "); the GPU's Vulkan driver is missing or cannot open it."
                        + " If its manifest is in an unusual place, export VK_DRIVER_FILES in SETUP")
                : processor;
    }

    private GpuInventory confined(Vendor vendor, List<Offer> chosen, List<Offer> gpus) {
        GpuInventory leased = leased(vendor, chosen);
        if (!leased.presence().usable()) {
            return leased;
        }
        List<String> drivers = manifests(chosen);
        List<GpuInfo> hidden = gpus.stream()
                .filter(offer -> !drivers.contains(offer.manifest()))
                .map(Offer::info)
                .toList();
        List<String> notes = new ArrayList<>();
        if (!hidden.isEmpty()) {
            notes.add("Vulkan tests use " + leased.detail() + ", and do not see " + GpuInventory.describe(hidden));
        }
        if (leased.devices().size() > 1) {
            notes.add("Vulkan has no mask, so each of its units leases all "
                    + leased.devices().size() + " GPUs");
        }
        return leased.with(
                        String.join("; ", notes), ONLY_THESE_DRIVERS.formatted(Bash.quote(String.join(":", drivers))))
                .ignoringMasks();
    }

    /** The chosen GPUs under the ids by which CUDA and HIP backends lease them, where those are known. */
    private GpuInventory leased(Vendor vendor, List<Offer> chosen) {
        List<Device> seen = unnamed(chosen, vendor);
        GpuInventory own = vendor == Vendor.OTHER
                ? GpuInventory.absent("")
                : others.apply(vendor == Vendor.NVIDIA ? Needs.NVIDIA : Needs.AMD);
        if (own.presence() == Presence.BROKEN) {
            return own;
        } else if (own.presence() == Presence.ABSENT) {
            return allowed.isEmpty() || seen.size() == 1
                    ? GpuInventory.of(Presence.PRESENT, unnamed(chosen, Vendor.OTHER), "")
                    : seesTooMany();
        } else if (!chosen.stream().allMatch(Offer::hasMakersUuid)
                || !own.devices().stream().allMatch(device -> device.parentId().startsWith("GPU-"))) {
            return seen.size() <= own.devices().size() ? own : seesTooMany();
        }
        List<Device> same = own.devices().stream()
                .filter(device -> chosen.stream().anyMatch(offer -> offer.is(device)))
                .toList();
        return chosen.stream().allMatch(offer -> same.stream().anyMatch(offer::is))
                ? GpuInventory.of(Presence.PRESENT, same, "")
                : seesTooMany();
    }

    private static GpuInventory seesTooMany() {
        return GpuInventory.broken("Vulkan offers GPUs that GPUS or an inherited mask leaves out, and obeys neither;"
                + " allow them all, or hide the others in SETUP, as Mesa's DRI_PRIME can");
    }

    /** The devices of the driver that offers the most, since two drivers may offer the same GPUs. */
    private static List<Device> unnamed(List<Offer> offers, Vendor vendor) {
        List<Device> most = List.of();
        for (String manifest : manifests(offers)) {
            List<Device> devices = new ArrayList<>();
            offers.stream()
                    .filter(offer -> offer.manifest().equals(manifest))
                    .forEach(offer -> devices.add(Device.unpinnable(offer.info(), vendor, devices.size())));
            most = devices.size() > most.size() ? devices : most;
        }
        return most;
    }

    private static List<Offer> of(Vendor vendor, List<Offer> offers) {
        return offers.stream().filter(offer -> offer.vendor() == vendor).toList();
    }

    private static List<String> manifests(List<Offer> offers) {
        return offers.stream().map(Offer::manifest).distinct().toList();
    }

    /** Parses the probe's output, in which each device begins with its vendor. */
    private static List<Offer> offers(List<String> output) {
        List<Map<String, String>> devices = new ArrayList<>();
        String manifest = "";
        for (String line : output) {
            Matcher property = PROPERTY.matcher(line);
            String key = property.matches() ? property.group(1) : "";
            if (key.equals("manifest")) {
                manifest = property.group(2);
            } else if (key.equals("vendorID")) {
                devices.add(new HashMap<>(Map.of("manifest", manifest, key, property.group(2))));
            } else if (!key.isEmpty() && !devices.isEmpty()) {
                devices.get(devices.size() - 1).put(key, property.group(2).strip());
            }
        }
        return devices.stream().map(VulkanProbe::offer).toList();
    }

    private static Offer offer(Map<String, String> properties) {
        String name = properties.getOrDefault("deviceName", "");
        boolean software = properties.getOrDefault("deviceType", "").endsWith("_CPU")
                || SOFTWARE.matcher(name).find();
        Vendor maker =
                switch (properties.getOrDefault("vendorID", "").strip()) {
                    case "0x10de" -> Vendor.NVIDIA;
                    case "0x1002" -> Vendor.AMD;
                    default -> Vendor.OTHER;
                };
        return new Offer(
                properties.getOrDefault("manifest", ""),
                name,
                software ? Vendor.CPU : maker,
                properties.getOrDefault("deviceUUID", "").replace("-", ""));
    }

    private static String resource(String name) {
        try {
            return ResourceText.read(VulkanProbe.class, name);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
