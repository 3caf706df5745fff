package gpufleet.report;

import gpufleet.agent.protocol.Status;
import gpufleet.model.ServerState;
import gpufleet.model.Wave;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** A cluster's jobs in a few words. */
public final class ClusterLine {
    private ClusterLine() {}

    /** As in {@code 2 running, 3 queued (Priority)}. */
    public static String phase(Wave wave) {
        if (wave.submitted().isEmpty() || wave.isDoomed()) {
            return StatusLine.phase(wave.hasBuild() && wave.build().stopped() ? wave.build() : wave.lead());
        } else if (wave.hasBuild() && !wave.build().stopped()) {
            return "build " + brief(wave.build());
        }
        return wave.shards().isEmpty()
                ? "done"
                : wave.shards().stream()
                        .collect(Collectors.groupingBy(ClusterLine::brief, TreeMap::new, Collectors.counting()))
                        .entrySet()
                        .stream()
                        .map(alike -> alike.getValue() + " " + alike.getKey())
                        .collect(Collectors.joining(", "));
    }

    /** Its journal is newer than the last word from the queue. */
    private static String brief(ServerState part) {
        if (part.stopped() || part.contact().status() != Status.RUNNING) {
            return StatusLine.phase(part);
        }
        String queue = part.contact().message();
        return part.begun() && (queue.isEmpty() || queue.startsWith("queued"))
                ? "running"
                : queue.isEmpty() ? "starting" : queue;
    }
}
