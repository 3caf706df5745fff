package gpufleet.model;

import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.SlurmSpec;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A checked remoteTesting.conf with its recipe.
 *
 * @param changes for each glob of paths, the tests or suites that a change there can affect
 * @param tools by backend, the programs that the recipe says it needs; those of every backend under ""
 * @param keep null if runs are not to be pruned unasked
 * @param cleanBuild how often the nightly run builds from nothing; null for never
 *
 */
public record FleetConfig(
        Path file,
        Fork fork,
        String branch,
        @Nullable String sshConfig,
        Recipe recipe,
        int seed,
        Map<String, List<String>> changes,
        Map<String, List<String>> tools,
        List<Server> servers,
        Secrets secrets,
        @Nullable RetentionPolicy keep,
        @Nullable Duration cleanBuild) {

    /** @param requiresBackends whether its own section names the backends, so that none may be absent */
    public record Server(
            Machine machine,
            ServerAddress address,
            List<String> backends,
            boolean requiresBackends,
            @Nullable String pool,
            @Nullable SlurmSpec slurm) {
        public String name() {
            return machine.name();
        }
    }
}
