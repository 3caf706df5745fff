package gpufleet.agent.build;

import gpufleet.agent.json.Json;
import gpufleet.agent.json.StoredNames;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What has been built in a checkout.
 *
 * @param unfinished whether the tree or its build changed since a build last ran to its end
 * @param server with {@code host}, who built it
 */
@StoredNames("format unfinished steps server host")
public record BuildStamps(
        int format,
        boolean unfinished,
        List<Stamp> steps,
        @Nullable String server,
        @Nullable String host) implements Json.Stored {

    /**
     * A step that succeeded.
     *
     * @param digest of all but its inputs that could change what it builds
     * @param commit at which its inputs were as it saw them
     */
    @StoredNames("name digest commit")
    public record Stamp(String name, String digest, String commit) {}

    public static Path fileIn(Path stateFolder) {
        return stateFolder.resolve("build.json");
    }

    /** A record that cannot be read costs only a rebuild. */
    public static BuildStamps read(Path file) {
        try {
            return Json.read(file, BuildStamps.class);
        } catch (IOException e) {
            return new BuildStamps(Json.FORMAT, false, List.of(), null, null);
        }
    }

    /** A server may be renamed, or stand for several hosts; only if both names differ is it another machine. */
    public boolean isFromAnotherServer(String ownServer, String ownHost) {
        return server != null && !server.equals(ownServer) && !ownHost.equals(host);
    }

    public Optional<Stamp> of(String step) {
        return steps.stream().filter(stamp -> stamp.name().equals(step)).findFirst();
    }
}
