package gpufleet.agent.execution;

import gpufleet.agent.gpu.Lease;
import gpufleet.agent.runner.Batch;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;

/** Runs a batch in one process. Retries and crash isolation know no more of processes than this. */
interface ProcessExecutor {
    ProcessResult run(WorkItem work, Batch batch, Lease lease, int attempt) throws IOException;
}
