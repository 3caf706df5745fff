package gpufleet.run;

import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.Status;
import gpufleet.model.BadUsage;
import gpufleet.model.Plan;
import gpufleet.model.Plan.Assignment;
import gpufleet.remote.Dialer;
import gpufleet.remote.Launcher;
import gpufleet.remote.ServerProblem;
import gpufleet.report.Progress;
import gpufleet.source.ForkRepository;
import gpufleet.source.Packs;
import gpufleet.store.RunStore;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/**
 * What a controller brings to a run beyond its record.
 *
 * @param secrets asked for only if a job must be started
 */
public record Supplies(RunStore store, Dialer dialer, Supplier<Secrets> secrets) {
    Launcher.Cargo cargo(Plan plan, Assignment server, Progress progress) {
        return new Launcher.Cargo() {
            @Override
            public List<String> pack(List<String> held, Path file) throws IOException {
                ForkRepository fork =
                        new ForkRepository(plan.fork(), server.address().sshConfig(), store.mirror(), secrets.get());
                try {
                    return Packs.write(fork, Objects.requireNonNull(plan.pin()), held, file);
                } catch (IOException | BadUsage e) {
                    throw new ServerProblem(Status.SYNC_FAILED, "cannot send it the commit: " + e.getMessage());
                }
            }

            @Override
            public Secrets secrets() {
                return secrets.get();
            }

            @Override
            public String lab() throws IOException {
                return store.tag();
            }

            @Override
            public void say(String text) {
                progress.say(server.name() + ": " + text);
            }
        };
    }
}
