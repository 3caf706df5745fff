package gpufleet.verdict;

import gpufleet.agent.json.StoredNames;
import gpufleet.agent.protocol.JournalEvent.Tested;

/**
 * A test in one place, which is what has a past.
 *
 * @param place a server or, since its members swap tests, a pool
 */
@StoredNames("place backend suite name")
public record TestId(String place, String backend, String suite, String name) {
    public static TestId of(ServerResult server, Tested test) {
        return new TestId(server.place(), test.backend(), test.suite(), test.name());
    }

    @Override
    public String toString() {
        return place + " " + backend + "/" + suite + " " + name;
    }
}
