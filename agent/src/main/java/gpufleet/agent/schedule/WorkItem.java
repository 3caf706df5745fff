package gpufleet.agent.schedule;

import gpufleet.agent.gpu.ResourceRequest;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.runner.Batch;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A batch that waits for its turn: all or part of one listed unit, or several such parts in one process. */
public final class WorkItem {
    /** A test can be the death of any GPU that it is given. */
    public static final int MAX_GPU_FAILURES = 1;

    private final String unit;
    private final Batch batch;
    private final ResourceRequest request;
    private final double seconds;
    private final List<WorkItem> parts;
    private final Reschedule reschedule;
    private final @Nullable Unsplit unsplit;

    /**
     * The unit as it would run if we did not split it.
     *
     * @param required whether it must neither be split nor share a process
     */
    public record Unsplit(Batch batch, ResourceRequest request, boolean required) {}

    /**
     * What an earlier start of the same attempt left open.
     *
     * @param pending tests whose results were set aside, and which must now report
     * @param gpuFailures how many GPUs failed under it
     * @param afterOom whether it has had its second chance for want of memory
     */
    public record Reschedule(List<String> pending, int gpuFailures, boolean afterOom) {
        static final Reschedule NONE = new Reschedule(List.of(), 0, false);
    }

    public WorkItem(String unit, Batch batch, ResourceRequest request) {
        this(unit, batch, request, null);
    }

    /** @param unsplit null if this is all of the unit, and may be split */
    public WorkItem(String unit, Batch batch, ResourceRequest request, @Nullable Unsplit unsplit) {
        this(unit, batch, request, 0, List.of(), Reschedule.NONE, unsplit);
    }

    private WorkItem(
            String unit,
            Batch batch,
            ResourceRequest request,
            double seconds,
            List<WorkItem> parts,
            Reschedule reschedule,
            @Nullable Unsplit unsplit) {
        this.unsplit = unsplit;
        this.unit = unit;
        this.batch = batch;
        this.request = request;
        this.seconds = seconds;
        this.parts = parts;
        this.reschedule = reschedule;
    }

    /** @param parts listed in full, and alike in all that they request but memory */
    static WorkItem merged(List<WorkItem> parts) {
        WorkItem first = parts.get(0);
        if (parts.size() == 1) {
            return first;
        }
        List<String> tests = new ArrayList<>();
        double seconds = 0;
        long memory = 0;
        for (WorkItem part : parts) {
            tests.addAll(part.batch.tests());
            seconds += part.seconds;
            memory = Math.max(memory, part.request.memory());
        }
        Batch batch =
                new Batch(first.batch.name() + " and " + (parts.size() - 1) + " more", tests, List.of(), List.of());
        return new WorkItem(
                first.unit,
                batch,
                first.request.withMemory(memory),
                seconds,
                List.copyOf(parts),
                Reschedule.NONE,
                null);
    }

    public String unit() {
        return unit;
    }

    public Batch batch() {
        return batch;
    }

    public ResourceRequest request() {
        return request;
    }

    /** How long it should take; 0 if nothing is known. */
    double seconds() {
        return seconds;
    }

    /** How many tests it has; a dynamic unit counts as one. */
    int size() {
        return Math.max(1, batch.tests().size());
    }

    public Reschedule reschedule() {
        return reschedule;
    }

    /** Whether no earlier start of it left anything open. */
    public boolean isUntouched() {
        return parts().stream().allMatch(part -> part.reschedule.equals(Reschedule.NONE));
    }

    /** Its seconds or, where those are not known, its size. */
    double length() {
        return seconds > 0 ? seconds : size();
    }

    public boolean isMerged() {
        return !parts.isEmpty();
    }

    /** Each is of one unit. */
    public List<WorkItem> parts() {
        return parts.isEmpty() ? List.of(this) : parts;
    }

    /** Whether it could share a process, if its runner allows. */
    boolean mergeable() {
        return !batch.isDynamic()
                && !isMerged()
                && (unsplit == null || !unsplit.required())
                && request.locks().isEmpty()
                && !request.exclusive()
                && reschedule.gpuFailures() == 0
                && !reschedule.afterOom();
    }

    public WorkItem withBatch(Batch other) {
        return new WorkItem(
                unit,
                other,
                request,
                seconds,
                List.of(),
                Reschedule.NONE,
                unsplit == null ? new Unsplit(batch, request, false) : unsplit);
    }

    /** All of the unit of which this is a piece. */
    public WorkItem whole() {
        return unsplit == null ? this : new WorkItem(unit, unsplit.batch(), unsplit.request(), unsplit);
    }

    public boolean isPiece() {
        return unsplit != null
                && (batch.isDynamic()
                        ? !batch.only().equals(unsplit.batch().only())
                        : !batch.tests().equals(unsplit.batch().tests()));
    }

    /** Whether a test that comes before this one in its unit is not run here. */
    public boolean lacksTestsBefore(String test) {
        int index = isPiece() ? whole().batch().indexOf(test) : 0;
        return index > 0 && index != batch.indexOf(test);
    }

    public WorkItem withAllGpus() {
        ResourceRequest all =
                new ResourceRequest(Suite.ALL_GPUS, 0, request.exclusive(), request.locks(), request.timeout());
        return new WorkItem(unit, batch, all, seconds, parts, reschedule, unsplit);
    }

    WorkItem withEstimate(double time, long memory) {
        return new WorkItem(unit, batch, request.withMemory(memory), time, parts, reschedule, unsplit);
    }

    /** On GPUs that it shares with nothing. */
    public WorkItem withWholeGpus() {
        return withEstimate(seconds, 0);
    }

    public WorkItem rescheduled(Reschedule why) {
        return new WorkItem(unit, batch, request, seconds, List.of(), why, unsplit);
    }
}
