package gpufleet.agent.work;

import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Vendor;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.TestPattern;
import gpufleet.agent.protocol.Usage;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.runner.OutOfMemory;
import gpufleet.agent.runner.Result;
import gpufleet.agent.runner.Runner;
import gpufleet.agent.runner.Sanitizer;
import gpufleet.agent.runner.Truth;
import gpufleet.agent.runner.Truth.Judgement;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One process of a batch, run and judged.
 *
 * @param outOfMemory whether its output anywhere says that a card's memory ran out
 */
record Start(
        Judgement judgement,
        Shell.@Nullable Ran process,
        @Nullable Usage usage,
        boolean outOfMemory) {

    static Start of(Track track, Work work, Batch batch, Lease lease, int attempt) throws IOException {
        Map<String, String> env = new HashMap<>(track.env());
        env.put("GPUFLEET_TEST", batch.name());
        env.put("GPUFLEET_ATTEMPT", Integer.toString(attempt));
        // A unit that asks for no card still stays within those that we may use.
        String mask = Vendor.mask(lease.devices().isEmpty() ? track.hardware().devices() : lease.devices());
        try (Scratch tmp = track.shell().scratch()) {
            Runner.Invocation invocation = track.runner().invocation(batch, tmp.path());
            Sanitizer sanitizer = new Sanitizer();
            OutOfMemory memory = new OutOfMemory();
            Measuring measuring = new Measuring(track, batch, lease);
            track.gate().holdOrPass(tmp.path());
            // The wait at the gate does not count against its time limit.
            LongSupplier progress = () -> track.gate().isPending() ? System.nanoTime() : invocation.progress();
            Stay stay = track.watch().begin(batch.name(), lease);
            Shell.Task task = new Shell.Task(
                    invocation.command(),
                    track.suite().dir(),
                    env,
                    mask,
                    work.demand().limit(),
                    progress,
                    stay.meter);
            Shell.Ran process = track.shell().run(task, tmp, line -> {
                sanitizer.read(line);
                memory.read(line);
                measuring.read(line);
                invocation.read(line);
            });
            track.gate().pass();
            Judgement judgement =
                    Truth.judge(batch, process.exit(), invocation.finish(process.exit()), sanitizer.complaint());
            boolean passed = process.exit().ok()
                    && judgement.results().stream()
                            .allMatch(result -> result.outcome().pass());
            track.watch().end(stay, process.exit(), passed);
            Judgement measured = measuring.judge(judgement);
            Usage usage = stay.usage(process.number(), process.exit().seconds(), measuring.figures());
            track.sightings().add(work, usage);
            return new Start(measured, process, usage, memory.seen());
        }
    }

    static Start never(List<String> tests, String why) {
        List<Result> unrun = tests.stream()
                .map(test -> new Result(test, Outcome.NOT_RUN, 0, why))
                .toList();
        return new Start(new Judgement(unrun, List.of(), null, List.of(), false), null, null, false);
    }

    /** Trouble round listed tests comes first, so that a journal that is cut off never shows their passes without it. */
    List<Result> wanted(Batch batch) {
        List<TestPattern> only = TestPattern.all(batch.only());
        List<Result> wanted = new ArrayList<>();
        for (Result result : judgement.results()) {
            if (batch.isTrouble(result) && !batch.open()) {
                wanted.add(0, result);
            } else if (only.isEmpty()
                    || batch.isTrouble(result)
                    || only.stream().anyMatch(pattern -> pattern.concerns(result.name()))) {
                wanted.add(result);
            }
        }
        return wanted;
    }

    /** Where a test has no output of its own, the process's speaks for it. */
    boolean ranOutOfMemory(Result result) {
        return result.outcome().failure()
                && (OutOfMemory.shows(result.message() + "\n" + result.output())
                        || (outOfMemory && result.output().isEmpty()));
    }
}
