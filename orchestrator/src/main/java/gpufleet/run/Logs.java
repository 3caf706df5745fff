package gpufleet.run;

import gpufleet.agent.protocol.Event.Log;
import gpufleet.model.ServerResult;
import gpufleet.remote.Connection;
import gpufleet.remote.JobFolder;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Brings files from a server to its record. Artifacts and the logs of failures come with every run, others when asked for. */
public final class Logs {
    private Logs() {}

    /** Connects only if one of them is not here yet. */
    public static void fetch(ServerRecord record, List<Log> logs) throws IOException {
        Map<Integer, Path> missing = missing(record, logs);
        if (!missing.isEmpty()) {
            try (Connection connection =
                    Connection.open(record.state().assignment().address())) {
                new JobFolder(connection, record.state().assignment()).fetch(missing);
            }
        }
    }

    /** What should be here and is not, by its number on the server. */
    static Map<Integer, Path> owed(ServerRecord record) {
        ServerResult result = ServerResult.of(record.state());
        Map<Integer, Path> files = missing(record, result.logsOfTrouble());
        result.artifacts().forEach(kept -> files.put(kept.number(), record.artifact(kept)));
        files.values().removeIf(Files::exists);
        return files;
    }

    private static Map<Integer, Path> missing(ServerRecord record, List<Log> logs) {
        Map<Integer, Path> files = new TreeMap<>();
        logs.forEach(log -> files.put(log.number(), record.log(log.number())));
        files.values().removeIf(Files::exists);
        return files;
    }
}
