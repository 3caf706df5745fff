package gpufleet.agent.util;

import java.net.URI;
import java.nio.file.Path;

/** Where the agent's own classes are. */
public final class AgentJar {
    private AgentJar() {}

    public static String path() {
        return Path.of(URI.create(AgentJar.class
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .toString()))
                .toString();
    }
}
