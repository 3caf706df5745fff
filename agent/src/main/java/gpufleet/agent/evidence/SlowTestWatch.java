package gpufleet.agent.evidence;

import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.host.StallObserver;
import gpufleet.agent.host.StallObserver.Member;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.protocol.JournalEvent;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.function.Supplier;

/** Announces a test that runs long, each time that its time has doubled, and has evidence gathered when its time is up. */
public final class SlowTestWatch implements StallObserver {
    private static final Duration SLOW = Duration.ofSeconds(60);

    private final SuiteTarget target;
    private final Supplier<String> running;
    private final Duration first;
    private final EventSink journal;
    private final TimeoutAction onTimeout;
    private Duration next;

    public interface TimeoutAction {
        void run(List<Member> processes) throws IOException;
    }

    /** @param running gives the name of the test that runs now */
    public SlowTestWatch(
            SuiteTarget target, Duration limit, Supplier<String> running, EventSink journal, TimeoutAction onTimeout) {
        this.target = target;
        this.running = running;
        this.first = limit.compareTo(SLOW.multipliedBy(2)) < 0 ? limit.dividedBy(2) : SLOW;
        this.journal = journal;
        this.onTimeout = onTimeout;
        this.next = first;
    }

    @Override
    public void running(Duration sinceProgress) throws IOException {
        if (sinceProgress.compareTo(first) < 0) {
            next = first;
        } else if (sinceProgress.compareTo(next) >= 0) {
            journal.add(new JournalEvent.Slow(
                    target.backend().name(), target.suite().name(), running.get(), next.toMillis() / 1000.0));
            next = next.multipliedBy(2);
        }
    }

    @Override
    public void timedOut(List<Member> processes) throws IOException {
        onTimeout.run(processes);
    }
}
