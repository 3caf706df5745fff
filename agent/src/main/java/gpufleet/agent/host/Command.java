package gpufleet.agent.host;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;

/** A bash script, with where it runs, what is added to its environment, and how long it may take. */
public record Command(String script, Path dir, Map<String, String> env, Duration limit) {}
