package gpufleet.support;

import gpufleet.agent.util.Bash;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** GPUs of 80,000 MiB that the stand-ins in {@code resources/GPUs} play. They are called GPU-a, GPU-b and so on. */
public record FakeGpus(Path state) {
    /** Shell that notes, in $MARKS/crowd, how many units run at once, each time that one starts. */
    public static String counted(String script) {
        return "mkdir -p $MARKS/in/$$; ls $MARKS/in | wc -l >> $MARKS/crowd; " + script
                + "; s=$?; rmdir $MARKS/in/$$; exit $s";
    }

    /** Shell that waits until the agent has certainly taken a whole sample. Each is two queries. */
    public static final String SAMPLED =
            "n=$(wc -l < $MARKS/gpus/queries); for i in $(seq 600); do (($(wc -l < $MARKS/gpus/queries) > n + 4)) && break; sleep 0.05; done";

    /** Shell that holds this much GPU memory until it has been seen to. */
    public static String holdUntilSampled(int mebibytes) {
        return "hold " + mebibytes + " 200 & until [ -e $MARKS/gpus/use/$! ] || ! kill -0 $!; do sleep 0.02; done; "
                + SAMPLED + "; kill $!";
    }

    public static int mostAtOnce(Sandbox box) throws IOException {
        int most = box.lines("crowd").stream()
                .mapToInt(line -> Integer.parseInt(line.strip()))
                .max()
                .orElseThrow();
        Files.delete(box.mark("crowd"));
        return most;
    }

    public static FakeGpus install(Sandbox box, int count, String mode) throws IOException {
        Path state = box.mark("gpus");
        for (String folder : List.of("use", "kept", "lost")) {
            Files.createDirectories(state.resolve(folder));
        }
        Files.write(
                state.resolve("list"),
                IntStream.range(0, count)
                        .mapToObj(i -> i + "|GPU-" + (char) ('a' + i) + "|" + mode + "|80000|NVIDIA H100 80GB HBM3")
                        .toList());
        for (String program : List.of("nvidia-smi", "hold")) {
            Path script = Sandbox.PROJECT
                    .resolve("orchestrator/src/test/resources/cards")
                    .resolve(program);
            box.program(
                    program,
                    (program.equals("hold") ? "" : "echo >> " + state + "/queries; ") + "CARDS=" + state + " exec bash "
                            + Bash.quote(script.toString()) + " \"$@\"");
        }
        return new FakeGpus(state);
    }

    public static FakeGpus install(Sandbox box, int count) throws IOException {
        return install(box, count, "Default");
    }

    /** Someone else's job, once it is on the GPU. */
    public ChildProcess occupy(Sandbox box, String gpu, int mebibytes) throws Exception {
        ChildProcess job = box.bash("CUDA_VISIBLE_DEVICES=" + gpu + " exec hold " + mebibytes + " 200");
        Sandbox.until(() -> Files.exists(state.resolve("use/" + job.process().pid())));
        return job;
    }
}
