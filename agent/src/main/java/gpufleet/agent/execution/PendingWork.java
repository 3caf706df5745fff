package gpufleet.agent.execution;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.schedule.Dispatcher;
import gpufleet.agent.schedule.ReleaseRule;
import gpufleet.agent.schedule.WorkItem;
import gpufleet.agent.schedule.WorkQueue;
import java.io.IOException;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A suite's work that has not had its first attempt. In a pool it grows and shrinks while the suite runs. */
final class PendingWork {
    private final SuiteTarget target;
    private final Dispatcher dispatcher;
    private WorkQueue queue;

    /** Set while a round takes from the queue. */
    private @Nullable Planner planner;

    /** Whether the suite's thread waits for work. */
    private boolean awaited;

    private boolean over;

    interface Planner {
        WorkQueue plan(List<WorkItem> work) throws IOException;
    }

    PendingWork(SuiteTarget target, Dispatcher dispatcher, List<WorkItem> work) {
        this.target = target;
        this.dispatcher = dispatcher;
        this.queue = new WorkQueue(work);
    }

    /** Returns the queue of a first round. Work that is added before {@link #endRound} joins it. */
    synchronized WorkQueue beginRound(Planner roundPlanner) throws IOException {
        planner = roundPlanner;
        queue = roundPlanner.plan(queue.parts());
        return queue;
    }

    synchronized void endRound() {
        planner = null;
        queue = new WorkQueue(queue.parts());
    }

    synchronized void add(List<WorkItem> work) throws IOException {
        dispatcher.add(queue, planner == null || work.isEmpty() ? new WorkQueue(work) : planner.plan(work));
        notifyAll();
    }

    synchronized List<WorkItem> release(Predicate<WorkItem> movable, ReleaseRule rule) {
        return dispatcher.release(target.key(), queue, movable, rule);
    }

    synchronized boolean isEmpty() {
        return dispatcher.isEmpty(queue);
    }

    /** Whether more work would start at once. */
    synchronized boolean isIdle() {
        return (awaited || planner != null)
                && isEmpty()
                && dispatcher.hasFreeSlot(target.key(), target.suite(), target.inventory(), target.usualRequest());
    }

    /** Whether nothing of the suite runs or waits. */
    synchronized boolean isDone() {
        return awaited && isEmpty();
    }

    /** Returns false once no more can come. */
    synchronized boolean awaitWork() {
        awaited = true;
        try {
            while (!over && isEmpty()) {
                wait();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        awaited = over;
        return !over;
    }

    synchronized void end() {
        over = true;
        notifyAll();
    }
}
