package gpufleet.agent.process;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.Overrides;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.runner.Shortage;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ResourceText;
import gpufleet.agent.util.Tasks;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Compiles {@code cuda_check.c} once for a job, and has CUDA's driver load it into the tests' processes. On a server
 * without a C compiler, they run without it.
 */
public final class CudaCheck {
    static final String FILE = "gpufleet-cuda-check.so";

    private static final String MARK = "gpufleet-library ";

    /** The library comes back as text, since a command's TMPDIR is private and ends with it. */
    private static final String COMPILE = """
            cd "$TMPDIR" && printf %%s %s > check.c &&
              "$(type -P cc gcc clang | head -n 1)" -shared -fPIC -Wl,-z,nodelete -o check.so check.c -ldl &&
              base64 < check.so | sed 's/^/%s/'
            """;

    /** NVIDIA's profilers need the driver's one variable for such a library. */
    private static final Pattern PROFILER = Pattern.compile("\\b(ncu|nsys|nvprof|compute-sanitizer)\\b");

    private final RecipeShell shell;
    private @Nullable Future<byte[]> library;
    private volatile boolean blockedProfiler;

    public CudaCheck(RecipeShell shell) {
        this.shell = shell;
    }

    /** Starts to compile the library if the suite needs it, so that it is ready when the tests have been listed. */
    @SuppressWarnings("FutureReturnValueIgnored")
    public void prepare(SuiteTarget target) {
        if (appliesTo(target)) {
            library();
        }
    }

    private synchronized Future<byte[]> library() {
        if (library == null) {
            library = Tasks.submit(this::compile);
        }
        return library;
    }

    /** The lines of bash that a test process runs after the set-up. The user's own value of the variable stays. */
    public String script(SuiteTarget target, Path tmp) throws IOException {
        byte[] bytes = appliesTo(target) && !blockedProfiler ? Tasks.await(library()) : new byte[0];
        if (bytes.length == 0) {
            return "";
        }
        Path file = tmp.resolve(FILE);
        Files.copy(new ByteArrayInputStream(bytes), file);
        return "[ -n \"${CUDA_INJECTION64_PATH+set}\" ] || export CUDA_INJECTION64_PATH=" + Bash.quote(file.toString())
                + "\n";
    }

    /** Waits for the compiler, which would otherwise be ended as a leftover if no test has run. */
    public synchronized void finish() throws IOException {
        if (library != null) {
            Tasks.await(library);
        }
    }

    /** If a test's own profiler refuses to start, later processes run without the library, as does that test's rerun. */
    void note(Set<Shortage> shortages) {
        if (shortages.contains(Shortage.PROFILER)) {
            blockedProfiler = true;
        }
    }

    /** Under pytest and Julia, our code in the tests' process asks the GPU instead. */
    private static boolean appliesTo(SuiteTarget target) {
        Overrides overrides = target.job().filter().overridesOrNone();
        return target.backend().needs() == Needs.NVIDIA
                && target.suite().gpus() != 0
                && !Set.of(RunnerKind.PYTEST, RunnerKind.JULIA)
                        .contains(target.suite().runner())
                && overrides.sanitizer() == null
                && !PROFILER.matcher(overrides.wrap() + " "
                                + target.suite().options().values())
                        .find();
    }

    /** Compiles where the tests run, so that the library fits the C library of their image. Empty if that fails. */
    private byte[] compile() throws IOException {
        String source = ResourceText.read(CudaCheck.class, "cuda_check.c");
        StringBuilder encoded = new StringBuilder();
        boolean compiled = shell.inspect("", COMPILE.formatted(Bash.quote(source), MARK), line -> {
                    if (line.startsWith(MARK)) {
                        encoded.append(line, MARK.length(), line.length());
                    }
                })
                .ok();
        return compiled ? Base64.getMimeDecoder().decode(encoded.toString()) : new byte[0];
    }
}
