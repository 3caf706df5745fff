package gpufleet.agent.runner;

import java.util.List;
import java.util.regex.Pattern;

/** Something that a test may have lacked only because of how it was run, with the words in which programs say so. */
public enum Shortage {
    /** The words of CUDA, HIP, OpenCL, Vulkan and their libraries. */
    GPU_MEMORY(
            List.of("emory", "MEM", "ALLOC", "EXHAUSTED"),
            "(?i:out of (?:gpu |device )?memory)|_ERROR_OUT_OF_(?:DEVICE_)?MEMORY|OutOfGPUMemoryError"
                    + "|(?:torch|cuda|cupy)[\\w.]*\\.OutOfMemoryError|hipErrorOutOfMemory|ErrorMemoryAllocation|STATUS_ALLOC_FAILED"
                    + "|CL_MEM_OBJECT_ALLOCATION_FAILURE|RESOURCE_EXHAUSTED|ErrorOutOfDeviceMemory"),
    PORT(List.of("in use", "INUSE"), "(?i:address already in use)|EADDRINUSE"),
    /** Nsight Compute refuses to start while CUDA's driver is told to load our own library. */
    PROFILER(List.of("CUDA_INJECTION64_PATH"), "CUDA_INJECTION64_PATH is set to .*gpufleet-cuda-check");

    @SuppressWarnings("ImmutableEnumChecker")
    private final List<String> parts;

    private final Pattern words;

    Shortage(List<String> parts, String words) {
        this.parts = parts;
        this.words = Pattern.compile(words);
    }

    /** Cheap substring checks come first, so that a flood of output does not run the patterns on every line. */
    public boolean isIn(String line) {
        for (String part : parts) {
            if (line.contains(part)) {
                return words.matcher(line).find();
            }
        }
        return false;
    }

    public boolean explains(TestResult result) {
        return result.outcome().isFailure()
                && words.matcher(result.message() + "\n" + result.output()).find();
    }
}
