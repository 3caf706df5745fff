package gpufleet.run;

import gpufleet.agent.protocol.Event.Log;
import gpufleet.remote.Connection;
import gpufleet.remote.JobFolder;
import gpufleet.store.ServerRecord;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;

/** Brings logs from a server to its record. Those of failures come with every run, the others when asked for. */
public final class Logs {
    /** Bounds the memory that one request can take. */
    private static final int AT_ONCE = 16;

    private Logs() {}

    /** Connects only if one of them is not here yet. */
    public static void fetch(ServerRecord record, List<Log> logs) throws IOException {
        if (!missing(record, logs).isEmpty()) {
            try (Connection connection =
                    Connection.open(record.state().assignment().address())) {
                fetch(new JobFolder(connection, record.state().assignment()), record, logs);
            }
        }
    }

    static void fetch(JobFolder folder, ServerRecord record, List<Log> logs) throws IOException {
        List<Integer> numbers = missing(record, logs);
        for (int from = 0; from < numbers.size(); from += AT_ONCE) {
            List<Integer> some = numbers.subList(from, Math.min(numbers.size(), from + AT_ONCE));
            for (Map.Entry<Integer, byte[]> log : folder.logs(some).entrySet()) {
                record.keepLog(log.getKey(), log.getValue());
            }
        }
    }

    static List<Integer> missing(ServerRecord record, List<Log> logs) {
        return logs.stream()
                .map(Log::number)
                .distinct()
                .filter(number -> !Files.exists(record.log(number)))
                .toList();
    }
}
