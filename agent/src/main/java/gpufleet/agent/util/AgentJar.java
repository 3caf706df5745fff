package gpufleet.agent.util;

import java.nio.file.Path;
import java.net.URI;

/** Where the agent's own classes are. */
public final class AgentJar {
    private AgentJar() {}

    public static String path() {
        return Path.of(URI.create(AgentJar.class.getProtectionDomain().getCodeSource().getLocation().toString())).toString();
    }
}
