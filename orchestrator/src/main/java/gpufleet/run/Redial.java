package gpufleet.run;

import gpufleet.agent.protocol.Status;
import gpufleet.model.Address;
import gpufleet.model.Aside;
import gpufleet.remote.Connection;
import gpufleet.remote.Dialer;
import gpufleet.remote.Launcher;
import gpufleet.remote.ServerProblem;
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
final class Redial {
    private static final Logger LOG = LoggerFactory.getLogger(Redial.class);
    private static final Duration TICK = Duration.ofMillis(20);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(10);

    /** A busy sshd drops some handshakes, so a server that was never reached gets this long for more tries. */
    private static final Duration FIRST_TRIES = Duration.ofMillis(700);

    /** A link that has not carried the request to cancel by then is taken to be dead. */
    private static final Duration TO_PASS_ON_CANCEL = Duration.ofSeconds(3);

    private final RunRecord run;
    private final Address address;
    private final Dialer dialer;

    /** Whether this controller has had the job in hand, so that a broken link is worth waiting for. */
    private boolean reached;

    private long reachedAt;
    private volatile boolean cancelPassedOn;

    interface Visit {
        void pay(Connection connection) throws IOException;
    }

    Redial(RunRecord run, Address address, Dialer dialer) {
        this.run = run;
        this.address = address;
        this.dialer = dialer;
    }

    /**
     * Repeats the visit until one gets to its end.
     *
     * @param waiting is told why, before each new try
     * @throws IOException what the last ran into
     */
    void persist(Visit visit, Consumer<String> waiting) throws IOException {
        reachedAt = System.nanoTime();
        Duration pause = Duration.ZERO;
        while (true) {
            boolean lastChance = run.cancelAsked();
            long before = reachedAt;
            try (Connection connection = dialer.open(address)) {
                pay(visit, connection, lastChance);
                return;
            } catch (ServerProblem e) {
                LOG.info("{}: {}", address.host(), e.getMessage(), e);
                Duration limit = reached ? Duration.ofMillis(address.link().reconnectMillis()) : FIRST_TRIES;
                if (e.status() != Status.UNREACHABLE
                        || lastChance
                        || Duration.ofNanos(System.nanoTime() - reachedAt).compareTo(limit) >= 0) {
                    throw e;
                } else if (reached) {
                    waiting.accept("reconnecting: " + e.getMessage());
                }
            }
            pause = reachedAt != before || pause.isZero()
                    ? Duration.ofMillis(250)
                    : Collections.min(List.of(pause.multipliedBy(2), LONGEST_PAUSE));
            rest(pause);
        }
    }

    /** The visit may be stuck on a silent link, or in a long upload. Closing the link frees it for a last try. */
    private void pay(Visit visit, Connection connection, boolean lastChance) throws IOException {
        Future<?> watcher = Aside.run(() -> {
            while (lastChance || !run.cancelAsked()) {
                Thread.sleep(TICK.toMillis() * 10);
            }
            Thread.sleep(TO_PASS_ON_CANCEL.toMillis());
            if (!cancelPassedOn) {
                connection.close();
            }
            return true;
        });
        try {
            visit.pay(connection);
        } finally {
            watcher.cancel(true);
        }
    }

    boolean reached() {
        return reached;
    }

    /** The link has just carried something of the job. */
    void touch() {
        reached = true;
        reachedAt = System.nanoTime();
    }

    /** Cancels the job, once, if the run has been cancelled. */
    void passOnCancel(Launcher launcher) throws IOException {
        if (!cancelPassedOn && run.cancelAsked()) {
            launcher.cancel();
            cancelPassedOn = true;
        }
    }

    /** Ends early if the run is cancelled meanwhile. */
    void rest(Duration pause) {
        long until = System.nanoTime() + pause.toNanos();
        while (until - System.nanoTime() > 0 && (cancelPassedOn || !run.cancelAsked())) {
            LockSupport.parkNanos(TICK.toNanos());
        }
    }
}
