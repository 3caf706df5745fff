package gpufleet.agent.runner;

import java.util.regex.Pattern;

/** Watches any runner's output for the words in which CUDA, HIP, OpenCL and their libraries say that a GPU is full. */
public final class GpuOomDetector {
    private static final Pattern MESSAGES =
            Pattern.compile("(?i:out of (?:gpu |device )?memory)|_ERROR_OUT_OF_(?:DEVICE_)?MEMORY|OutOfGPUMemoryError"
                    + "|(?:torch|cuda|cupy)[\\w.]*\\.OutOfMemoryError|hipErrorOutOfMemory|ErrorMemoryAllocation|STATUS_ALLOC_FAILED"
                    + "|CL_MEM_OBJECT_ALLOCATION_FAILURE|RESOURCE_EXHAUSTED");

    private boolean seen;

    public static boolean matches(String text) {
        return MESSAGES.matcher(text).find();
    }

    /** A flood of output must not pay for the pattern on every line. */
    public void read(String line) {
        seen = seen
                || ((line.contains("emory")
                                || line.contains("MEM")
                                || line.contains("ALLOC")
                                || line.contains("EXHAUSTED"))
                        && matches(line));
    }

    public boolean seen() {
        return seen;
    }
}
