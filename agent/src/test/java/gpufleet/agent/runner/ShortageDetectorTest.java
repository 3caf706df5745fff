package gpufleet.agent.runner;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ShortageDetectorTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            true  | cudaMalloc: out of memory (cudaErrorMemoryAllocation)
            true  | torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 200.00 GiB.
            true  | CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`
            true  | cuMemAlloc failed: CUDA_ERROR_OUT_OF_MEMORY
            true  | ERROR: Out of GPU memory trying to allocate 4.000 GiB
            true  | clEnqueueWriteBuffer: CL_MEM_OBJECT_ALLOCATION_FAILURE
            false | sync: an illegal memory access was encountered (cudaErrorIllegalAddress)
            false | java.lang.OutOfMemoryError: Java heap space
            false | [ RUN      ] Allocator.HandlesOutOfMemory
            false | def test_out_of_memory():
            """)
    void knowsAFullGpuFromOtherTalkOfMemory(boolean full, String line) {
        ShortageDetector memory = new ShortageDetector();
        memory.read(line);

        assertThat(memory.found().contains(Shortage.GPU_MEMORY)).isEqualTo(full);
    }
}
