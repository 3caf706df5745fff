package gpufleet.agent.work;

import gpufleet.agent.gpu.Demand;
import gpufleet.agent.gpu.Device;
import gpufleet.agent.gpu.Lease;
import gpufleet.agent.gpu.Load;
import gpufleet.agent.gpu.Slots;
import gpufleet.agent.gpu.Slots.Obstacle;
import gpufleet.agent.host.Processes;
import gpufleet.agent.protocol.Job.Machine;
import java.io.Closeable;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Starts the work of all of a job's suites as jobs, cards and locks come free: that for cards first, and the longest
 * first. Work that waits for leased cards is not overtaken on them, so a large request cannot starve.
 */
final class Dispatcher implements Closeable {
    /** Other runs and other people give no word when they leave. */
    private static final long POLL_MILLIS = 25;

    /** How far to look past work that cannot start, so that a long backlog behind one lock stays cheap. */
    private static final int LOOKAHEAD = 200;

    private final int jobs;
    private final Slots slots;
    private final Patience patience;
    private final Processes processes;
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<Round> rounds = new ArrayList<>();
    private final List<Turn> turns = new ArrayList<>();
    private final Deque<Turn> unserved = new ArrayDeque<>();
    private boolean keptWaiting;
    private @Nullable Exception failure;

    private record Turn(Round round, Work work, Lease lease, Set<String> units) {}

    Dispatcher(Machine machine, Function<Device, Load> loads, Processes processes, Journal journal) {
        this.jobs = jobs(machine);
        this.slots = new Slots(Path.of(machine.leasing().folder()), loads);
        this.patience = new Patience(Duration.ofMillis(machine.leasing().waitMillis()), loads, journal);
        this.processes = processes;
    }

    static int jobs(Machine machine) {
        return machine.jobs() > 0 ? machine.jobs() : Runtime.getRuntime().availableProcessors();
    }

    /** Returns when nothing of the round runs or can still start. When any work breaks, nothing more starts. */
    synchronized void run(Round round) throws IOException {
        rounds.add(round);
        try {
            for (advance(); !isOver(round); advance()) {
                wait(keptWaiting ? POLL_MILLIS : 10 * POLL_MILLIS);
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        } finally {
            rounds.removeIf(round::isSame);
        }
        if (failure instanceof IOException broken) {
            throw broken;
        } else if (failure instanceof RuntimeException broken) {
            throw broken;
        }
    }

    @Override
    public synchronized void close() throws IOException {
        threads.shutdown();
        slots.close();
    }

    private boolean isOver(Round round) {
        return running(round) == 0
                && (round.backlog().isEmpty()
                        || failure != null
                        || round.enough().getAsBoolean());
    }

    private void advance() {
        startAll();
        handOut();
    }

    private void handOut() {
        for (Turn turn = unserved.poll(); turn != null; turn = unserved.poll()) {
            Turn first = turn;
            threads.execute(() -> {
                for (Turn next = first; next != null; ) {
                    next = serve(next);
                }
            });
        }
    }

    private void startAll() {
        try {
            processes.checkNotStopped();
            keptWaiting = false;
            while (failure == null && turns.size() < jobs && startOne()) {
                keptWaiting = false;
            }
            if (!keptWaiting) {
                slots.leaveQueue();
            }
        } catch (IOException | RuntimeException e) {
            failure = Objects.requireNonNullElse(failure, e);
        }
    }

    private boolean startOne() throws IOException {
        rounds.sort(Dispatcher::byUrgency);
        Set<String> awaited = new HashSet<>();
        for (Round round : rounds) {
            if (!round.backlog().isEmpty() && hasRoom(round) && !round.enough().getAsBoolean()) {
                Optional<Boolean> decided = startOne(round, awaited);
                if (decided.isPresent()) {
                    return decided.get();
                }
            }
        }
        return false;
    }

    /**
     * Returns whether to look again, or empty to go on to the next round.
     *
     * @param awaited the cards for which work before this waits
     */
    private Optional<Boolean> startOne(Round round, Set<String> awaited) throws IOException {
        Set<Demand> refused = new HashSet<>();
        Iterator<Work> waiting = round.backlog().iterator();
        for (int looked = 0; looked < LOOKAHEAD && waiting.hasNext(); looked++) {
            Work work = waiting.next();
            Demand demand = work.demand();
            if (refused.contains(demand) || meetsTwin(round, work)) {
                continue;
            }
            List<String> cards = Device.ids(round.hardware().suiting(demand));
            if (!Collections.disjoint(awaited, cards)) {
                break;
            }
            Slots.Answer answer = slots.take(round.hardware(), demand);
            if (answer.lease() != null) {
                start(round, work, answer.lease());
                return Optional.of(true);
            }
            Obstacle obstacle = Objects.requireNonNull(answer.obstacle());
            if (givesUp(round, demand, obstacle)) {
                notifyAll();
                return Optional.of(true);
            } else if (obstacle == Obstacle.OWN_UNITS || obstacle == Obstacle.OTHER_RUNS) {
                awaited.addAll(cards);
                return demand.exclusive() ? Optional.of(false) : Optional.empty();
            }
            refused.add(demand);
        }
        return Optional.empty();
    }

    private static int byUrgency(Round one, Round other) {
        int cardsFirst = Boolean.compare(
                one.hardware().devices().isEmpty(), other.hardware().devices().isEmpty());
        return cardsFirst != 0
                ? cardsFirst
                : Double.compare(other.backlog().nextSeconds(), one.backlog().nextSeconds());
    }

    private boolean givesUp(Round round, Demand demand, Obstacle obstacle) throws IOException {
        boolean others = obstacle == Obstacle.OTHER_RUNS || obstacle == Obstacle.OTHER_PEOPLE;
        keptWaiting |= others;
        boolean stalled = others
                && turns.stream()
                        .allMatch(turn -> Collections.disjoint(
                                turn.lease().devices(), round.hardware().devices()));
        return (stalled || obstacle == Obstacle.WITHDRAWN) && patience.runsOut(round, demand, obstacle);
    }

    private void start(Round round, Work first, Lease lease) throws IOException {
        Work work = round.backlog().take(first, next -> !meetsTwin(round, next));
        Set<String> units = new HashSet<>();
        work.parts().forEach(part -> units.add(part.unit()));
        Turn turn = new Turn(round, work, lease, units);
        turns.add(turn);
        unserved.add(turn);
        if (!lease.devices().isEmpty()) {
            patience.served(round);
        }
    }

    /** Returns the thread's next turn, since waking another would leave the core idle meanwhile. */
    private @Nullable Turn serve(Turn turn) {
        long start = System.nanoTime();
        try {
            Round.Done done = turn.round().worker().run(turn.work(), turn.lease());
            return finish(turn, done, (System.nanoTime() - start) / 1e9, null);
        } catch (IOException | RuntimeException | Error e) {
            return finish(
                    turn,
                    new Round.Done(List.of(), 0),
                    0,
                    e instanceof Exception broke ? broke : new IllegalStateException(e));
        }
    }

    private synchronized @Nullable Turn finish(Turn turn, Round.Done done, double seconds, @Nullable Exception broke) {
        failure = failure == null ? broke : failure;
        turns.removeIf(other -> other.work().equals(turn.work()));
        turn.round().backlog().finished(turn.work(), seconds, done.testSeconds());
        turn.round().backlog().putFirst(done.again());
        try {
            slots.giveBack(turn.lease());
        } catch (IOException e) {
            failure = Objects.requireNonNullElse(failure, e);
        }
        startAll();
        Turn next = unserved.poll();
        handOut();
        if (keptWaiting || isOver(turn.round())) {
            notifyAll();
        }
        return next;
    }

    /** A suite's own limit holds across its backends. */
    private boolean hasRoom(Round round) {
        int ofSuite = 0;
        for (Turn turn : turns) {
            ofSuite += turn.round().suite().name().equals(round.suite().name()) ? 1 : 0;
        }
        return running(round) < round.jobs()
                && (round.suite().jobs() == 0 || ofSuite < round.suite().jobs());
    }

    private int running(Round round) {
        int running = 0;
        for (Turn turn : turns) {
            running += turn.round().isSame(round) ? 1 : 0;
        }
        return running;
    }

    /** Whether one of its units is running in the same folder for another backend or suite. */
    private boolean meetsTwin(Round round, Work work) {
        for (Turn turn : turns) {
            if (!turn.round().isSame(round)
                    && round.shunsTwins()
                    && turn.round().suite().dir().equals(round.suite().dir())
                    && work.parts().stream().anyMatch(part -> turn.units().contains(part.unit()))) {
                return true;
            }
        }
        return false;
    }
}
