package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.gpu.GpuHealth;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.runner.Runner;

/** What all the batches of one suite on one backend share. */
record SuiteContext(
        ListedSuite listed, ProcessExecutor executor, ResultRecorder recorder, GpuHealth health, EventSink journal) {
    Runner runner() {
        return listed.runner();
    }
}
