package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.runner.Batch;

/**
 * A batch that waits for its turn.
 *
 * @param unit the listed unit of which it is all or part
 */
record Work(String unit, Batch batch, Demand demand) {

    Work with(Batch other) {
        return new Work(unit, other, demand);
    }
}
