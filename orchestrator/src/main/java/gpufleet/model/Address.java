package gpufleet.model;

import org.jspecify.annotations.Nullable;

/**
 * How to reach a server, and where things are on it.
 *
 * @param user null to let the ssh configuration decide
 * @param checkout as typed: {@code ~} and variables expand on the server
 */
public record Address(
        String host,
        @Nullable String user,
        @Nullable String sshConfig,
        String checkout,
        @Nullable String java) {
    public static final String LOCAL = "local";

    public boolean local() {
        return host.equals(LOCAL);
    }
}
