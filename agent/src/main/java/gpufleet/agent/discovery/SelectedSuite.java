package gpufleet.agent.discovery;

import gpufleet.agent.job.EventSink;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.SuitePolicy;
import gpufleet.agent.protocol.TestUnit;
import gpufleet.agent.schedule.WorkItem;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The tests of a suite that this job runs, and the event that says so. */
public record SelectedSuite(ListedSuite listed, JournalEvent.Listed event, List<WorkItem> work) {
    /** A job's suites are selected together, since a name that any of them lists is not taken for a pattern. */
    public static List<SelectedSuite> of(List<ListedSuite> suites) {
        Set<String> names = new HashSet<>();
        suites.forEach(suite -> suite.units().forEach(unit -> names.addAll(unit.names())));
        return suites.stream()
                .map(suite -> new TestSelector(suite, names).select())
                .toList();
    }

    /** Journals what was selected, and the disabled tests among it. */
    public void announce(EventSink journal) throws IOException {
        journal.add(event);
        for (TestUnit unit : listed.target().job().goal() == Job.Goal.TEST ? event.units() : List.<TestUnit>of()) {
            for (String test : unit.names().stream()
                    .filter(listed.expectations()::isDisabled)
                    .toList()) {
                journal.add(JournalEvent.Tested.withoutProcess(
                        System.currentTimeMillis(), event, unit.name(), test, Outcome.SKIPPED, SuitePolicy.DISABLED));
            }
        }
    }
}
