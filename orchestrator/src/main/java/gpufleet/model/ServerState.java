package gpufleet.model;

import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Status;
import gpufleet.model.Plan.Assignment;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One server's journal, folded. One thread folds while others look; hold its lock to see one moment whole. */
public final class ServerState {
    private final Assignment assignment;
    private final Map<Needs, Event.Probed> probes = new EnumMap<>(Needs.class);
    private final Map<String, SuiteState> suites = new LinkedHashMap<>();
    private final Map<Outcome, Integer> counts = new EnumMap<>(Outcome.class);
    private final List<Event.Built> steps = new ArrayList<>();
    private final List<Event.Fault> faults = new ArrayList<>();
    private final List<String> notices = new ArrayList<>();
    private final List<Event.Kept> artifacts = new ArrayList<>();
    private final Map<Phase, Double> phases = new EnumMap<>(Phase.class);
    private boolean failedFast;
    private Event.@Nullable Submitted submitted;
    private Contact contact = Contact.NONE;
    private Event.@Nullable Started started;
    private Event.@Nullable Entered entered;
    private Event.@Nullable Ended ended;
    private @Nullable String commit;
    private long heardAtNanos = System.nanoTime();

    public ServerState(Assignment assignment) {
        this.assignment = assignment;
    }

    public synchronized void apply(Event event) {
        heardAtNanos = System.nanoTime();
        if (event instanceof Event.Tested test) {
            SuiteState suite = suites.get(Job.key(test.backend(), test.suite()));
            if (suite == null) {
                faults.add(new Event.Fault(Status.AGENT_FAILED, "its journal has a result of no listed suite", null));
            } else {
                suite.add(test, counts);
            }
        } else if (event instanceof Event.Started first) {
            started = first;
        } else if (event instanceof Event.Entered next) {
            enter(next);
        } else if (event instanceof Event.Notice notice) {
            notices.add(notice.text());
        } else if (event instanceof Event.CheckedOut checkedOut) {
            commit = checkedOut.commit();
        } else if (event instanceof Event.Probed probed) {
            probes.put(probed.needs(), probed);
        } else if (event instanceof Event.Built built) {
            steps.add(built);
        } else if (event instanceof Event.Listed listed) {
            list(listed);
        } else if (event instanceof Event.Fault fault) {
            faults.add(fault);
        } else {
            applyLate(event);
        }
    }

    /** Its processes may have been started while it was being listed. */
    private void list(Event.Listed listed) {
        SuiteState suite = new SuiteState(listed);
        suites.put(Job.key(listed.backend(), listed.suite()), suite);
        if (entered != null && entered.phase() != Phase.LIST) {
            suite.begin(entered.at());
        }
    }

    private void applyLate(Event event) {
        if (event instanceof Event.Kept kept) {
            artifacts.add(kept);
        } else if (event instanceof Event.Settled settled) {
            Optional.ofNullable(suites.get(Job.key(settled.backend(), settled.suite())))
                    .ifPresent(suite -> suite.settle(settled.names()));
        } else if (event instanceof Event.Submitted ids) {
            submitted = ids;
        } else if (event instanceof Event.FailedFast) {
            failedFast = true;
        } else if (event instanceof Event.Ended last) {
            leavePhase(last.at());
            ended = last;
        }
    }

    private void leavePhase(long at) {
        if (entered != null) {
            phases.merge(entered.phase(), Math.max(0, at - entered.at()) / 1000.0, Double::sum);
        }
    }

    private void enter(Event.Entered next) {
        leavePhase(next.at());
        entered = next;
        SuiteState suite = next.phase() == Phase.TEST ? suites.get(next.detail()) : null;
        if (suite != null) {
            suite.begin(next.at());
        }
    }

    public Assignment assignment() {
        return assignment;
    }

    public Job job() {
        return assignment.job();
    }

    public String name() {
        return assignment.name();
    }

    public synchronized Contact contact() {
        return contact;
    }

    public synchronized void setContact(Contact contact) {
        this.contact = contact;
    }

    public synchronized Event.@Nullable Submitted submitted() {
        return submitted;
    }

    /** Its server's name, and which part of a cluster's job it is. */
    public String title() {
        return name() + (partName().isEmpty() ? "" : " " + partName());
    }

    String partName() {
        Cluster cluster = job().cluster();
        return cluster == null || cluster.part() == Cluster.LEAD ? "" : cluster.folder();
    }

    public synchronized boolean begun() {
        return started != null;
    }

    public synchronized boolean ended() {
        return ended != null;
    }

    /** Whether it is known that nothing of the job runs, or ever will. */
    public synchronized boolean stopped() {
        return ended != null || contact.stage() == Contact.Stage.GIVEN_UP || contact.status() == Status.LOST;
    }

    public synchronized boolean cancelled() {
        return ended != null ? ended.cancelled() : contact.status() == Status.CANCELLED;
    }

    public synchronized Optional<Event.Entered> phase() {
        return Optional.ofNullable(entered);
    }

    public synchronized @Nullable String commit() {
        return commit;
    }

    public synchronized Map<Needs, Event.Probed> probes() {
        return new EnumMap<>(probes);
    }

    public synchronized List<Event.Built> steps() {
        return List.copyOf(steps);
    }

    public synchronized List<Event.Fault> faults() {
        return List.copyOf(faults);
    }

    public synchronized List<Event.Kept> artifacts() {
        return List.copyOf(artifacts);
    }

    /** The seconds spent in each phase that has ended. */
    public synchronized Map<Phase, Double> phases() {
        return new EnumMap<>(phases);
    }

    public synchronized boolean failedFast() {
        return failedFast;
    }

    public synchronized List<String> notices() {
        return notices.stream().distinct().toList();
    }

    /** By {@link Job#key}. */
    public synchronized Map<String, SuiteState> suites() {
        return new LinkedHashMap<>(suites);
    }

    public synchronized Map<Outcome, Integer> counts() {
        return new EnumMap<>(counts);
    }

    /** The job's length by the server's clock, once it has ended. */
    public synchronized double seconds() {
        return started == null || ended == null ? 0 : (ended.at() - started.at()) / 1000.0;
    }

    synchronized double secondsSilent() {
        return (System.nanoTime() - heardAtNanos) / 1e9;
    }
}
