package gpufleet.agent.gpu;

import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Recipe.Needs;
import java.util.List;
import java.util.function.Supplier;

/** Asks one vendor's tool which devices a server has. */
public interface GpuProbe {
    String command();

    /** @param output the command's standard output and error */
    Hardware read(Exit exit, List<String> output);

    /**
     * @param allowed the {@code GPUS} setting
     * @param nvidia NVIDIA's cards, which its OpenCL driver shares with CUDA
     */
    static GpuProbe of(Needs needs, List<String> allowed, Supplier<Hardware> nvidia) {
        return switch (needs) {
            case NVIDIA -> new NvidiaProbe(allowed);
            case OPENCL -> new OpenClProbe(nvidia);
            case AMD -> new AmdProbe();
            case NONE -> throw new IllegalArgumentException("nothing to probe");
        };
    }
}
