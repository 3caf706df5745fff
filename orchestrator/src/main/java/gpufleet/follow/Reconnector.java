package gpufleet.follow;

import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.util.Tasks;
import gpufleet.connection.Connection;
import gpufleet.connection.ServerException;
import gpufleet.launch.Launcher;
import gpufleet.model.ServerAddress;
import gpufleet.remote.ConnectionFactory;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Keeps trying to reach one server: with back-off, up to its limit, and at once when the run is cancelled. */
final class Reconnector {
    private static final Logger LOG = LoggerFactory.getLogger(Reconnector.class);
    private static final Duration TICK = Duration.ofMillis(20);
    private static final Duration MAX_PAUSE = Duration.ofSeconds(10);

    /** A busy sshd drops some handshakes, so a server that was never reached gets this long for more tries. */
    private static final Duration FIRST_TRIES = Duration.ofMillis(700);

    /** A link that has not carried the request to cancel by then is taken to be dead. */
    private static final Duration CANCEL_TIMEOUT = Duration.ofSeconds(3);

    private final RunRecord run;
    private final ServerAddress address;
    private final ConnectionFactory connections;

    /** Whether this controller has had the job in hand, so that a broken link is worth waiting for. */
    private boolean reached;

    private long reachedAt;
    private volatile boolean cancelForwarded;

    interface Action {
        void run(Connection connection) throws IOException;
    }

    Reconnector(RunRecord run, ServerAddress address, ConnectionFactory connections) {
        this.run = run;
        this.address = address;
        this.connections = connections;
    }

    /**
     * Repeats the action until one gets to its end.
     *
     * @param waiting is told why, before each new try
     * @throws IOException what the last ran into
     */
    void retry(Action action, Consumer<String> waiting) throws IOException {
        reachedAt = System.nanoTime();
        Duration pause = Duration.ZERO;
        while (true) {
            boolean lastChance = run.cancelRequested();
            long before = reachedAt;
            try (Connection connection = connections.open(address)) {
                run(action, connection, lastChance);
                return;
            } catch (ServerException e) {
                LOG.info("{}: {}", address.host(), e.getMessage(), e);
                Duration limit =
                        reached ? Duration.ofMillis(address.connection().reconnectMillis()) : FIRST_TRIES;
                if (e.status() != JobStatus.UNREACHABLE
                        || lastChance
                        || Duration.ofNanos(System.nanoTime() - reachedAt).compareTo(limit) >= 0) {
                    throw e;
                } else if (reached) {
                    waiting.accept("reconnecting: " + e.getMessage());
                }
            }
            pause = reachedAt != before || pause.isZero()
                    ? Duration.ofMillis(250)
                    : Collections.min(List.of(pause.multipliedBy(2), MAX_PAUSE));
            sleep(pause);
        }
    }

    /** The action may be stuck on a silent link, or in a long upload. Closing the link frees it for a last try. */
    private void run(Action action, Connection connection, boolean lastChance) throws IOException {
        Future<?> watcher = Tasks.submit(() -> {
            while (lastChance || !run.cancelRequested()) {
                Thread.sleep(TICK.toMillis() * 10);
            }
            Thread.sleep(CANCEL_TIMEOUT.toMillis());
            if (!cancelForwarded) {
                connection.close();
            }
            return true;
        });
        try {
            action.run(connection);
        } finally {
            watcher.cancel(true);
        }
    }

    boolean reached() {
        return reached;
    }

    /** The link has just carried something of the job. */
    void markReached() {
        reached = true;
        reachedAt = System.nanoTime();
    }

    /** Cancels the job, once, if the run has been cancelled. */
    void forwardCancel(Launcher launcher) throws IOException {
        if (!cancelForwarded && run.cancelRequested()) {
            launcher.cancel();
            cancelForwarded = true;
        }
    }

    /** Ends early if the run is cancelled meanwhile. */
    void sleep(Duration pause) {
        long until = System.nanoTime() + pause.toNanos();
        while (until - System.nanoTime() > 0 && (cancelForwarded || !run.cancelRequested())) {
            LockSupport.parkNanos(TICK.toNanos());
        }
    }
}
