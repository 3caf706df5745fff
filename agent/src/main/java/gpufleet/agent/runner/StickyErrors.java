package gpufleet.agent.runner;

import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;

/** Recognizes sticky errors by their messages: the errors of CUDA and HIP after which a process cannot use the GPU. */
public final class StickyErrors {
    /** The start of {@code gpufleet_gpu.py}'s message for a fault that no earlier test can have caused. */
    private static final String DURING_THIS_TEST = "the GPU failed during this test";

    /** Part of the line that NVIDIA's driver prints for a failed assertion in a kernel. */
    public static final String DEVICE_ASSERTION = "], thread: [";

    /** A check such as GoogleTest's {@code ASSERT_EQ(cudaSuccess, …)} prints only the error's number. */
    private static final Pattern NUMBER = Pattern.compile("(?:Which is:|==|!=) 7(?:00|10|1[4-9])\\b(?!\\.\\d)");

    private static final Pattern SUCCESS = Pattern.compile("\\b(?:cudaSuccess|CUDA_SUCCESS|hipSuccess)\\b");

    /** Every line of output is searched for these, and a regular expression would take ten times as long. */
    private static final List<String> TEXTS = List.of(
            "illegal memory access",
            "unspecified launch failure",
            "misaligned address",
            "illegal instruction was encountered",
            "device-side assert",
            "hardware stack error",
            "invalid program counter",
            "not supported on global/shared address space",
            "memory access fault by gpu",
            "hsa_status_error_memory_aperture_violation",
            "hsa_status_error_exception",
            DEVICE_ASSERTION,
            DURING_THIS_TEST.toLowerCase(Locale.ROOT));

    private static final List<String> NAMES = List.of(
            "errorillegaladdress",
            "errorillegalinstruction",
            "errorlaunchfail",
            "errormisalignedaddress",
            "errorassert");

    private StickyErrors() {}

    public static boolean isIn(String text) {
        String lower = text.toLowerCase(Locale.ROOT);
        for (String words : TEXTS) {
            if (lower.contains(words)) {
                return true;
            }
        }
        String joined = lower.contains("error") ? lower.replace("_", "") : "";
        return !joined.isEmpty()
                && NAMES.stream().anyMatch(name -> joined.contains("cuda" + name) || joined.contains("hip" + name));
    }

    /** Whether the test failed with a sticky error, which makes the later results of its process meaningless. */
    public static boolean isIn(TestResult result) {
        if (!result.outcome().isFailure()) {
            return false;
        }
        String text = result.message() + "\n" + result.output();
        return isIn(text)
                || (SUCCESS.matcher(text).find() && NUMBER.matcher(text).find());
    }

    /** Whether the GPU was seen to work just before this test, so that the test itself caused the error. */
    public static boolean isOwnFault(TestResult result) {
        return (result.message() + result.output()).contains(DURING_THIS_TEST);
    }
}
