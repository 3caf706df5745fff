package gpufleet.e2e;

import gpufleet.agent.protocol.Bash;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;

/** Cards of 80,000 MiB that the stand-ins in {@code resources/cards} play. They are called GPU-a, GPU-b and so on. */
record Cards(Path state) {
    /** Shell that notes, in $MARKS/crowd, how many units run at once, each time that one starts. */
    static String counted(String script) {
        return "mkdir -p $MARKS/in/$$; ls $MARKS/in | wc -l >> $MARKS/crowd; " + script
                + "; s=$?; rmdir $MARKS/in/$$; exit $s";
    }

    static int mostAtOnce(Sandbox box) throws IOException {
        int most = box.lines("crowd").stream()
                .mapToInt(line -> Integer.parseInt(line.strip()))
                .max()
                .orElseThrow();
        Files.delete(box.mark("crowd"));
        return most;
    }

    static Cards install(Sandbox box, int count, String mode) throws IOException {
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
            box.program(program, "CARDS=" + state + " exec bash " + Bash.quote(script.toString()) + " \"$@\"");
        }
        return new Cards(state);
    }

    static Cards install(Sandbox box, int count) throws IOException {
        return install(box, count, "Default");
    }

    /** Someone else's job, once it is on the card. */
    Started occupy(Sandbox box, String card, int mebibytes) throws Exception {
        Started job = box.bash("CUDA_VISIBLE_DEVICES=" + card + " exec hold " + mebibytes + " 200");
        Sandbox.until(() -> Files.exists(state.resolve("use/" + job.process().pid())));
        return job;
    }
}
