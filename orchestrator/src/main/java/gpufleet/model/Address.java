package gpufleet.model;

import gpufleet.agent.protocol.StoredNames;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * How to reach a server, and where things are on it.
 *
 * @param user null to let the ssh configuration decide
 * @param checkout as typed: {@code ~} and variables expand on the server
 * @param javaArchive a file on the controller, to be sent if the server has no Java
 */
@StoredNames("host user sshConfig checkout java javaArchive link")
public record Address(
        String host,
        @Nullable String user,
        @Nullable String sshConfig,
        String checkout,
        @Nullable String java,
        @Nullable String javaArchive,
        Link link) {
    public static final String LOCAL = "local";

    public Address {
        link = Objects.requireNonNullElse(link, Link.USUAL);
    }

    /** @param reconnectMillis how long a link that broke is tried again */
    @StoredNames("client reconnectMillis")
    public record Link(Client client, long reconnectMillis) {
        public static final Link USUAL =
                new Link(Client.AUTO, Duration.ofMinutes(2).toMillis());
    }

    @StoredNames("auto builtin system")
    public enum Client {
        AUTO,
        BUILTIN,
        SYSTEM
    }

    public boolean local() {
        return host.equals(LOCAL);
    }
}
