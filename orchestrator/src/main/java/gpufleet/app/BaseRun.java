package gpufleet.app;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.model.Plan;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.util.Optional;
import java.util.function.Predicate;

/** Finds the run of a branch against which a change to it is held. */
public final class BaseRun {
    private BaseRun() {}

    /**
     * The branch's run at the commit or else its latest, of those that were not filtered and got as far as their tests.
     *
     * @param commit where the change parted from the branch; empty if that is not known
     */
    public static Optional<RunResult> find(RunStore store, Plan change, String branch, String commit)
            throws IOException {
        Predicate<Plan> ofBranch = plan -> plan.goal() == Goal.TEST
                && plan.branch().equals(branch)
                && plan.isUnfiltered()
                && (!change.branch().equals(branch) || plan.run().compareTo(change.run()) < 0);
        Predicate<RunRecord> tested = run -> {
            RunResult result = run.result();
            return !result.running() && result.verdict() != Verdict.CANCELLED && result.ranTests();
        };
        Optional<RunRecord> exact = commit.isEmpty()
                ? Optional.empty()
                : store.latest(
                        ofBranch.and(plan ->
                                plan.pin() != null && plan.pin().commit().equals(commit)),
                        tested);
        return (exact.isPresent() ? exact : store.latest(ofBranch, tested)).map(RunRecord::result);
    }
}
