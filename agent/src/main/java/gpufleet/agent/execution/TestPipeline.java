package gpufleet.agent.execution;

import gpufleet.agent.discovery.ListedSuite;
import gpufleet.agent.discovery.ListingBarrier;
import gpufleet.agent.discovery.SelectedSuite;
import gpufleet.agent.discovery.SuiteTarget;
import gpufleet.agent.discovery.TestDiscovery;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.JournalEvent.Phase;
import gpufleet.agent.util.Tasks;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Future;

/** Lists a job's suites, journals what is selected from them, and runs that. */
public record TestPipeline(Goal goal, TestDiscovery discovery, EventSink journal, Tester tester) {
    public interface Tester {
        /** @param presumed the keys of the suites whose lists the barrier has yet to confirm */
        void run(List<SelectedSuite> suites, Set<String> presumed, ListingBarrier barrier) throws IOException;
    }

    /** All suites are listed before any test runs, so that the controller knows how much is to come. */
    public void run(List<SuiteTarget> targets) throws IOException {
        journal.enter(Phase.LIST, "");
        List<ListedSuite> suites = new ArrayList<>();
        Set<String> presumed = new HashSet<>();
        for (SuiteTarget target : targets) {
            Optional<ListedSuite> cached = goal == Goal.TEST ? discovery.cached(target) : Optional.empty();
            cached.ifPresent(suite -> presumed.add(target.key()));
            suites.add(cached.isPresent() ? cached.get() : discovery.list(target));
        }
        if (presumed.isEmpty() || !runWhileListing(suites, presumed)) {
            List<SelectedSuite> selected = SelectedSuite.of(suites);
            for (SelectedSuite suite : selected) {
                suite.announce(journal);
            }
            if (goal == Goal.TEST) {
                tester.run(selected, Set.of(), ListingBarrier.open());
            }
        }
    }

    /** Returns whether the cached lists were right. If not, nothing has run, and {@code suites} now holds today's. */
    private boolean runWhileListing(List<ListedSuite> suites, Set<String> presumed) throws IOException {
        ListingBarrier barrier = new ListingBarrier();
        List<SelectedSuite> selected = SelectedSuite.of(suites);
        Future<Boolean> tests = Tasks.submit(() -> {
            try {
                tester.run(selected, presumed, barrier);
                return true;
            } catch (ListingBarrier.StaleListingException e) {
                return false;
            }
        });
        boolean right = true;
        try {
            for (int i = 0; i < suites.size(); i++) {
                ListedSuite cached = suites.get(i);
                if (presumed.contains(cached.target().key())) {
                    suites.set(i, discovery.list(cached.target()));
                    right &= suites.get(i).problem() == null
                            && suites.get(i).listing().equals(cached.listing());
                }
            }
            for (SelectedSuite suite : right ? selected : List.<SelectedSuite>of()) {
                suite.announce(journal);
            }
            barrier.release(right);
        } finally {
            barrier.release(false);
            Tasks.await(tests);
        }
        return right;
    }
}
