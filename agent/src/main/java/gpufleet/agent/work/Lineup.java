package gpufleet.agent.work;

import gpufleet.agent.protocol.Event.Phase;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;

/** Lists a job's suites, says what is chosen from them, and runs that. */
final class Lineup {
    private final Job job;
    private final List<SuiteRun> suites;
    private final Journal journal;

    interface Tester {
        void run(List<SuiteRun> suites, Gate gate) throws IOException;
    }

    Lineup(Job job, List<SuiteRun> suites, Journal journal) {
        this.job = job;
        this.suites = new ArrayList<>(suites);
        this.journal = journal;
    }

    /** All suites are listed before any test runs, so that the controller knows how much is to come. */
    void run(Tester tester) throws IOException {
        journal.enter(Phase.LIST, "");
        List<SuiteRun> presumed = new ArrayList<>();
        for (SuiteRun suite : suites) {
            if (job.goal() == Goal.TEST && suite.presumeLastList()) {
                presumed.add(suite);
            } else {
                suite.list();
            }
        }
        choose();
        if (presumed.isEmpty() || !runAhead(presumed, tester)) {
            announce();
            if (job.goal() == Goal.TEST) {
                tester.run(suites, Gate.open());
            }
        }
    }

    /** Returns whether the lists were right. If not, nothing has run, and the suites are now today's. */
    private boolean runAhead(List<SuiteRun> presumed, Tester tester) throws IOException {
        Gate gate = new Gate();
        List<SuiteRun> planned = List.copyOf(suites);
        FutureTask<Boolean> tests = new FutureTask<>(() -> {
            try {
                tester.run(planned, gate);
                return true;
            } catch (Gate.Stale e) {
                return false;
            }
        });
        new Thread(tests, "ahead").start();
        boolean right = true;
        try {
            for (SuiteRun suite : presumed) {
                SuiteRun today = suite.listedAfresh();
                suites.set(suites.indexOf(suite), today);
                right &= today.hasSameListAs(suite);
            }
            for (SuiteRun suite : right ? planned : List.<SuiteRun>of()) {
                suite.announce();
            }
            gate.decide(right);
        } finally {
            gate.decide(false);
            Floor.await(tests);
        }
        if (!right) {
            choose();
        }
        return right;
    }

    private void choose() {
        Set<String> names = new HashSet<>();
        suites.forEach(suite -> names.addAll(suite.names()));
        suites.forEach(suite -> suite.choose(names));
    }

    private void announce() throws IOException {
        for (SuiteRun suite : suites) {
            suite.announce();
        }
    }
}
