package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.process.ProcessResult;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.runner.Shortage;
import gpufleet.agent.runner.SliceContents;
import gpufleet.agent.runner.TestResult;
import gpufleet.agent.schedule.Purpose;
import gpufleet.agent.schedule.Reason;
import gpufleet.agent.schedule.Slice;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Helps {@link FollowUps} to rerun the tests that met a {@link Shortage}, or lacked a working GPU or enough GPUs. */
final class Shortages {
    /** A slice gets only this many other GPUs, since its own test may be what breaks them. */
    private static final int MAX_GPU_FAILURES = 1;

    private final ListedSuite listed;
    private final ProcessResult run;
    private final Conditions conditions;
    private final Slice slice;
    private final SliceContents contents;
    private final Purpose purpose;
    private final SubSlices subSlices;
    private final Decision decision;
    private final List<TestResult> results;

    Shortages(ListedSuite listed, ProcessResult run, Conditions conditions, Decision decision) {
        this.listed = listed;
        this.run = run;
        this.conditions = conditions;
        this.slice = run.slice();
        this.contents = slice.contents();
        this.purpose = slice.purpose();
        this.subSlices = new SubSlices(listed, slice);
        this.decision = decision;
        this.results = decision.results();
    }

    /** Whether a failure of a running process may be due to a shortage, and so will be rerun instead of recorded. */
    static boolean isSetAside(TestResult result, Purpose purpose, Conditions conditions) {
        return !purpose.setbacks().ranAlone()
                && ((conditions.sharedGpu() && Shortage.GPU_MEMORY.explains(result))
                        || (conditions.neighbours() && Shortage.PORT.explains(result))
                        || Shortage.PROFILER.explains(result));
    }

    /** Discards all results of a process whose GPU failed, even passes, and reruns the slice on another GPU. */
    void afterGpuFailure(String failure) {
        Purpose.Setbacks setbacks = purpose.setbacks();
        if (setbacks.gpuFailures() < MAX_GPU_FAILURES) {
            decision.next()
                    .add(slice.with(
                            slice.request(),
                            purpose.then(
                                    Reason.RESOURCES, purpose.owed(), purpose.error(), setbacks.withGpuFailure())));
        } else {
            contents.names()
                    .forEach(test -> results.add(
                            new TestResult(test, Outcome.NOT_RUN, 0, "a second GPU failed under it; " + failure)));
        }
    }

    /**
     * Reruns the tests that were short of a resource. Returns true if the entire slice runs again, so that it needs no
     * other follow-up.
     */
    boolean rerunShortOfResources() {
        boolean mayRunAlone = !purpose.setbacks().ranAlone();
        List<TestResult> full =
                select(result -> mayRunAlone && conditions.sharedGpu() && run.lacked(Shortage.GPU_MEMORY, result));
        List<TestResult> clashed =
                select(result -> mayRunAlone && conditions.neighbours() && run.lacked(Shortage.PORT, result));
        List<TestResult> blocked = select(result -> mayRunAlone && run.lacked(Shortage.PROFILER, result));
        List<TestResult> unseen =
                select(result -> conditions.moreGpus() && result.origin() == TestResult.Origin.UNREPORTED);
        Set<TestResult> again = new LinkedHashSet<>(
                Stream.of(full, clashed, blocked, unseen).flatMap(List::stream).toList());
        if (again.isEmpty()) {
            return false;
        }
        notice(full, "ran out of GPU memory on a shared GPU");
        notice(clashed, "found a port in use");
        ResourceRequest request = unseen.isEmpty()
                ? slice.request().withMemory(0)
                : slice.request().withAllGpus();
        request = clashed.isEmpty() ? request : request.alone();
        Purpose.Setbacks setbacks = Stream.of(full, clashed, blocked).allMatch(List::isEmpty)
                ? purpose.setbacks()
                : purpose.setbacks().alone();
        results.removeAll(again);
        List<String> names = again.stream().map(TestResult::name).toList();
        if (!contents.isDynamic() && !names.contains(contents.name())) {
            Purpose next = purpose.then(Reason.RESOURCES, List.of(), null, setbacks);
            List<String> counted = names.stream().filter(purpose::counts).toList();
            decision.next()
                    .addAll(subSlices.of(withEarlierTests(counted), request, next.counting(new HashSet<>(counted))));
            return false;
        }
        rerunSlice(names, request, setbacks);
        return true;
    }

    /**
     * Runs the entire slice again, including the tests that passed, since a failure outside any test could come from
     * any of them.
     */
    private void rerunSlice(List<String> lacking, ResourceRequest request, Purpose.Setbacks setbacks) {
        results.removeIf(result -> !contents.isDynamic() && !result.outcome().isFailure());
        List<String> owed = Stream.of(lacking, run.resolution().toRerun(), purpose.owed())
                .flatMap(List::stream)
                .filter(name -> contents.isDynamic() && !name.equals(contents.name()))
                .distinct()
                .toList();
        decision.next().add(slice.with(request, purpose.then(Reason.RESOURCES, owed, purpose.error(), setbacks)));
    }

    /**
     * Adds the tests that ran before these. If one of those took the memory or the port, the failure is real and must
     * recur.
     */
    private List<String> withEarlierTests(List<String> tests) {
        List<String> order = subSlices.listedNames(run.order());
        Set<String> wanted = new HashSet<>(subSlices.listedNames(tests));
        Set<String> units = subSlices.byUnit(tests).keySet();
        int last = IntStream.range(0, order.size())
                .filter(i -> wanted.contains(order.get(i)))
                .max()
                .orElse(0);
        return Stream.concat(
                        order.stream()
                                .limit(listed.keepsState() ? last : 0)
                                .filter(test -> listed.isSerial()
                                        || units.contains(subSlices.unitOf(test).name())),
                        subSlices.listedNames(tests).stream())
                .distinct()
                .toList();
    }

    private List<TestResult> select(Predicate<TestResult> condition) {
        return results.stream().filter(condition).toList();
    }

    private void notice(List<TestResult> lacking, String what) {
        if (!lacking.isEmpty()) {
            decision.notices()
                    .add(listed.target().key() + ": '" + lacking.get(0).name() + "' " + what
                            + ", and was run again alone");
        }
    }
}
