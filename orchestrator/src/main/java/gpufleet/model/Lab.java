package gpufleet.model;

import gpufleet.agent.protocol.Job.Machine;
import gpufleet.agent.protocol.Recipe;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** A checked remoteTesting.conf with its recipe. */
public record Lab(
        Path file, Fork fork, String branch, @Nullable String sshConfig, Recipe recipe, List<Server> servers) {

    /** @param insists whether its own section names the backends, so that none may be absent */
    public record Server(Machine machine, Address address, List<String> backends, boolean insists) {
        public String name() {
            return machine.name();
        }
    }
}
