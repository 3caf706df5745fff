package gpufleet.app;

import gpufleet.agent.util.Tasks;
import gpufleet.bench.BenchPlans;
import gpufleet.bench.Measurements;
import gpufleet.follow.FollowMode;
import gpufleet.follow.ProgressListener;
import gpufleet.follow.RunCoordinator;
import gpufleet.model.Plan;
import gpufleet.model.Plan.ServerJob;
import gpufleet.plan.RunRequest;
import gpufleet.store.RunRecord;
import gpufleet.verdict.ServerResult;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs the same tests at two commits in turns, on each server at once. It is no part of the history. */
public final class BenchSession {
    private final Workspace workspace;
    private final int rounds;
    private final Consumer<String> progress;
    private final Measurements measurements;
    private final List<RunSession> failed = new CopyOnWriteArrayList<>();
    private final Set<RunRecord> running = ConcurrentHashMap.newKeySet();
    private volatile boolean cancelled;

    /** @param failed the runs that were not green, each of which ended the comparison on its server */
    public record Result(Plan before, Plan after, Measurements.Comparison comparison, List<RunSession> failed) {}

    /** @param tolerance for times, as a fraction */
    public BenchSession(Workspace workspace, int rounds, double tolerance, Consumer<String> progress) {
        this.workspace = workspace;
        this.rounds = rounds;
        this.progress = progress;
        this.measurements = new Measurements(tolerance);
    }

    /** Returns nothing if it was cancelled. */
    public Optional<Result> run(RunRequest request, RunSource source, String against) throws IOException {
        workspace.keepConnections();
        Plan before = workspace.plan(request, RunSource.at(against));
        Plan after = workspace.plan(request, source);
        after.notes().forEach(note -> progress.accept("note: " + note));
        workspace.cancellation().onCancel(() -> {
            cancelled = true;
            running.forEach(run -> Tasks.detach(run, RunRecord::requestCancel));
        });
        // One member stands for its pool.
        Set<String> places = new HashSet<>();
        Tasks.forEach(
                IntStream.range(0, after.servers().size())
                        .filter(index -> places.add(after.servers().get(index).place()))
                        .boxed()
                        .toList(),
                index -> measure(
                        List.of(before, after),
                        List.of(
                                BenchPlans.inSecondCheckout(before.servers().get(index)),
                                after.servers().get(index))));
        return cancelled
                ? Optional.empty()
                : Optional.of(new Result(before, after, measurements.compare(rounds), failed));
    }

    /** Round 0 builds, fills the caches and chooses the GPUs. Who goes first alternates, so that a drift favours neither. */
    private void measure(List<Plan> plans, List<ServerJob> servers) throws IOException {
        String name = servers.get(0).name();
        ServerResult first = null;
        for (int round = 0; round <= rounds; round++) {
            progress.accept(name + ": "
                    + (round == 0 ? "building both commits, and warming up" : "round " + round + " of " + rounds));
            ServerResult[] results = new ServerResult[2];
            for (int side : round % 2 == 0 ? List.of(0, 1) : List.of(1, 0)) {
                Optional<ServerResult> result = runOnce(plans.get(side), servers.get(side), first);
                if (result.isEmpty()) {
                    return;
                }
                results[side] = result.get();
                first = first == null ? result.get() : first;
            }
            if (round > 0) {
                measurements.add(servers.get(1).job().recipe(), results[0], results[1]);
            }
        }
    }

    /** Empty unless all went well. A backend that this server lacks is no fault. */
    private Optional<ServerResult> runOnce(Plan usual, ServerJob server, @Nullable ServerResult first)
            throws IOException {
        RunSession run = workspace.createTrial(
                BenchPlans.round(usual, server, workspace.store().newId(), first));
        running.add(run.record());
        if (cancelled) {
            run.record().requestCancel();
        }
        RunCoordinator.follow(run.record(), FollowMode.FINISH, ProgressListener.SILENT, workspace.services());
        running.remove(run.record());
        ServerResult result = run.record().result().servers().get(0);
        if (!result.problems().isEmpty()
                || !result.tests().stream().allMatch(test -> test.outcome().isAcceptable())) {
            failed.add(run);
            return Optional.empty();
        }
        workspace.removeTrial(run.record());
        return Optional.of(result);
    }
}
