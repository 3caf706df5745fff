package gpufleet.agent.execution;

import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;

/** Takes results from any thread. */
interface ResultSink {
    void record(TestAttempt seen) throws IOException;

    /** Says that the work's dynamic unit, or its parameterized tests, will report nothing more. */
    default void markComplete(WorkItem work) throws IOException {}
}
