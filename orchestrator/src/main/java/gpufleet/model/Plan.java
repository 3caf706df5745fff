package gpufleet.model;

import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Json;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * All that is needed to start, follow and judge a run, whatever becomes of the configuration afterwards.
 *
 * @param pin null if each checkout is tested as it stands
 */
public record Plan(
        int format,
        String run,
        Goal goal,
        Fork fork,
        @Nullable Pin pin,
        List<String> tests,
        List<Assignment> servers) implements Json.Stored {

    /**
     * One server's part.
     *
     * @param folder a name for it that is safe as a file name and unique in the run
     * @param insists whether none of its backends may be absent
     * @param hadBefore the best that earlier runs found of each kind of hardware
     */
    public record Assignment(String folder, Address address, Job job, boolean insists, Map<String, String> hadBefore) {
        public String name() {
            return job.machine().name();
        }
    }
}
