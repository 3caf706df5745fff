package gpufleet.inquiry;

import gpufleet.agent.protocol.Event.Tested;
import gpufleet.model.Aside;
import gpufleet.model.Plan;
import gpufleet.model.ServerResult;
import gpufleet.report.Progress;
import gpufleet.report.Text;
import gpufleet.run.Errand;
import gpufleet.run.Supervisor;
import gpufleet.run.Supplies;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Runs trials. Each is a run of its own, kept apart so that it is nobody's latest run and no part of the history. */
public final class Bench {
    private final Plan original;
    private final Supplies supplies;
    private final Consumer<String> say;
    private final Set<RunRecord> going = ConcurrentHashMap.newKeySet();
    private volatile @Nullable String stopped;

    public Bench(Plan original, Supplies supplies, Consumer<String> say) {
        this.original = original;
        this.supplies = supplies;
        this.say = say;
    }

    /** Cancels the trials that are going, and starts no more. */
    public void stop(String why) {
        stopped = why;
        for (RunRecord run : going) {
            try {
                run.askToCancel();
            } catch (IOException e) {
                say.accept("cannot cancel " + run.folder() + ": " + e);
            }
        }
    }

    public Optional<String> whyStopped() {
        return Optional.ofNullable(stopped);
    }

    void say(String line) {
        say.accept(line);
    }

    /** The servers work at once, each through its own trials in order. */
    Map<Trial, Function<Tested, Trial.Seen>> run(List<Trial> trials) throws IOException {
        Map<Trial, Function<Tested, Trial.Seen>> seen = Collections.synchronizedMap(new IdentityHashMap<>());
        List<Future<Boolean>> servers = new ArrayList<>();
        for (List<Trial> queue : trials.stream()
                .collect(Collectors.groupingBy(trial -> trial.server().name()))
                .values()) {
            servers.add(Aside.run(() -> {
                for (Trial trial : queue) {
                    seen.put(trial, run(trial));
                }
                return true;
            }));
        }
        try {
            for (Future<Boolean> server : servers) {
                server.get();
            }
        } catch (ExecutionException | InterruptedException e) {
            stop("a trial could not be recorded");
            throw new IOException("cannot run a trial: " + e.getMessage(), e);
        }
        return seen;
    }

    private Function<Tested, Trial.Seen> run(Trial trial) throws IOException {
        if (stopped == null) {
            RunRecord run = supplies.store().trials().create(trial.plan(original, RunStore.newId()));
            say.accept(trial.server().name() + ": trying "
                    + Text.count(trial.tests().size(), "test") + " at " + Text.shortId(trial.commit()));
            going.add(run);
            if (stopped != null) {
                run.askToCancel();
            }
            Supervisor.drive(run, Errand.FINISH, Progress.SILENT, supplies);
            going.remove(run);
            ServerResult result = run.result().servers().get(0);
            if (!run.cancelAsked()) {
                return test -> Trial.seen(result, test);
            }
        }
        Trial.Seen nothing = new Trial.Seen(Trial.Answer.NO_ANSWER, whyStopped().orElse("cancelled"));
        return test -> nothing;
    }
}
