package gpufleet.run;

import gpufleet.model.Aside;
import gpufleet.model.Lab;
import gpufleet.model.Retention;
import gpufleet.remote.Connection;
import gpufleet.remote.Sweeper;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;

/** Removes old runs, here and on the servers. A run that is still going, or that someone is following, stays. */
public final class Cleaner {
    /** After this, a run on a server that cannot be asked is taken to be over. */
    private static final Duration LONGEST_RUN = Duration.ofDays(30);

    private final RunStore store;
    private final boolean dryRun;

    /**
     * @param troubles by server, why it could not be cleaned
     */
    public record Cleaned(int runs, int kept, Map<String, Sweeper.Swept> servers, Map<String, String> troubles) {}

    public Cleaner(RunStore store, boolean dryRun) {
        this.store = store;
        this.dryRun = dryRun;
    }

    /** Contacts no server unless a run has expired. */
    public void prune(Retention retention, List<Lab.Server> servers) throws IOException {
        if (!store.expired(retention).isEmpty()) {
            clean(retention, servers);
        }
    }

    public Cleaned clean(Retention retention, List<Lab.Server> servers) throws IOException {
        List<String> kept = new ArrayList<>(store.ids());
        List<String> expired =
                store.expired(retention).stream().filter(kept::contains).toList();
        kept.removeAll(Set.copyOf(expired));
        Map<String, Future<Sweeper.Swept>> sweeps = new LinkedHashMap<>();
        for (Lab.Server server : servers) {
            sweeps.put(server.name(), Aside.run(() -> {
                try (Connection connection = Connection.open(server.address())) {
                    return Sweeper.sweep(
                            connection,
                            store.tag(),
                            kept.isEmpty() ? List.of(RunStore.newId()) : kept,
                            expired,
                            dryRun);
                }
            }));
        }
        Map<String, Sweeper.Swept> swept = new LinkedHashMap<>();
        Map<String, String> troubles = new LinkedHashMap<>();
        sweeps.forEach((name, sweep) -> {
            try {
                swept.put(name, sweep.get());
            } catch (ExecutionException | InterruptedException e) {
                troubles.put(
                        name,
                        String.valueOf(
                                Objects.requireNonNullElse(e.getCause(), e).getMessage()));
            }
        });
        int removed = 0;
        for (String run : expired) {
            if (swept.values().stream().noneMatch(server -> server.busy().contains(run))
                    && !mayBeGoing(run, swept.keySet())) {
                removed++;
                if (!dryRun) {
                    store.remove(run);
                }
            }
        }
        for (String trial : dryRun ? List.<String>of() : store.trials().ids()) {
            if (kept.stream().allMatch(run -> run.compareTo(trial) > 0)) {
                store.trials().remove(trial);
            }
        }
        return new Cleaned(removed, kept.size() + expired.size() - removed, swept, troubles);
    }

    /** Its record is all that could still stop it. */
    private boolean mayBeGoing(String run, Set<String> asked) {
        try {
            return RunStore.began(run).isAfter(Instant.now().minus(LONGEST_RUN))
                    && store.open(run).states().stream().anyMatch(job -> !asked.contains(job.name()) && !job.stopped());
        } catch (IOException damaged) {
            return false;
        }
    }
}
