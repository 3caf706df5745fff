package gpufleet.agent.gpu;

import static org.assertj.core.api.Assertions.assertThat;

import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Recipe.Needs;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HardwareTest {
    private static final List<Card> CARDS =
            Stream.of("a", "b", "c").map(uuid -> new Card("H100", uuid, 80L)).toList();

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            NVIDIA | 0  | 0, GPU-1-a, 81559, NVIDIA H100; 1, GPU-2-b, [N/A], NVIDIA H100 | PRESENT  | 2 × NVIDIA H100
            NVIDIA | 0  | mask=GPU-2; 0, GPU-1-a, 1, A; 1, GPU-2-b, 1, B                 | PRESENT  | B
            NVIDIA | 0  | mask=; 0, GPU-1-a, 1, A                                        | BROKEN   | leave none
            NVIDIA | 15 | 0, GPU-1-a, 1, A; Unable to determine the device handle        | BROKEN   | device handle
            NVIDIA | 0  | no-tool                                                        | ABSENT   | no nvidia-smi
            NVIDIA | 0  | driver-loaded; no-tool                                         | BROKEN   | not on the PATH
            OPENCL | 0  | [P/0] CL_DEVICE_NAME cpu; [P/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_CPU          | CPU_ONLY | cpu
            OPENCL | 0  | has-gpu; [P/0] CL_DEVICE_NAME cpu; [P/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_CPU | BROKEN   | only the CPU
            OPENCL | 0  | [I/0] CL_DEVICE_NAME Arc; [I/0] CL_DEVICE_TYPE CL_DEVICE_TYPE_GPU          | PRESENT  | Arc
            OPENCL | 0  | driver=pocl.icd; driver=nvidia.icd                             | PRESENT  | 3 × H100
            OPENCL | 0  | #PLATFORMS 0                                                   | ABSENT   | no OpenCL
            AMD    | 0  | simd_count 0; simd_count 440                                   | PRESENT  | AMD GPU
            AMD    | 0  | simd_count 0                                                   | ABSENT   | no AMD
            """)
    void readsWhatTheToolSaid(Needs needs, int status, String output, Presence presence, String detail) {
        Hardware hardware = GpuProbe.of(needs, List.of(), () -> Hardware.of(Presence.PRESENT, CARDS))
                .read(new Exit(status, false, Duration.ZERO), List.of(output.split("; ")));

        assertThat(hardware.presence()).isEqualTo(presence);
        assertThat(hardware.detail()).contains(detail);
    }
}
