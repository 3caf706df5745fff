package gpufleet.agent.work;

import gpufleet.agent.gpu.Hardware;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.runner.Runner;
import java.util.Map;

/** One suite on one backend: what all of its work shares. */
record Track(
        String server,
        String backend,
        Suite suite,
        Runner runner,
        Hardware hardware,
        Shell shell,
        Map<String, String> env,
        Ledger ledger,
        Journal journal,
        Watch watch,
        Gate gate,
        Sightings sightings) {
    String key() {
        return Job.key(backend, suite.name());
    }
}
