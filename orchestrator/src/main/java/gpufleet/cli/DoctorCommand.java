package gpufleet.cli;

import gpufleet.model.Aside;
import gpufleet.model.BadUsage;
import gpufleet.model.Finding;
import gpufleet.model.Lab;
import gpufleet.model.Verdict;
import gpufleet.plan.Planner;
import gpufleet.remote.Examination;
import gpufleet.report.Diagnosis;
import gpufleet.report.Screen;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "doctor",
        description = "Check every server at once, and say how to mend what is wrong. Exits 3 if there is a problem.")
final class DoctorCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Option(names = "--server", split = ",", paramLabel = "NAME", description = "Only these servers.")
    private List<String> servers = new ArrayList<>();

    @Override
    public Integer call() throws IOException, InterruptedException, ExecutionException {
        Lab lab = workspace.lab();
        List<String> names = lab.servers().stream().map(Lab.Server::name).toList();
        List<String> mistakes = Planner.unknown("--server", servers, names);
        if (!mistakes.isEmpty()) {
            throw new BadUsage(mistakes.get(0));
        }
        // Threads that race to start the logger make it complain.
        LoggerFactory.getLogger(DoctorCommand.class).debug("examining the servers");
        Map<String, Future<List<Finding>>> examinations = new LinkedHashMap<>();
        examinations.put("this machine", Aside.run(() -> List.of(pin(lab))));
        lab.servers().stream()
                .filter(server -> servers.isEmpty() || servers.contains(server.name()))
                .forEach(server -> examinations.put(server.name(), Aside.run(() -> Examination.of(lab, server))));
        Diagnosis diagnosis = new Diagnosis(Screen.standard(workspace.out()));
        for (Map.Entry<String, Future<List<Finding>>> examination : examinations.entrySet()) {
            diagnosis.print(examination.getKey(), examination.getValue().get());
        }
        return diagnosis.conclude() ? 0 : Verdict.INCOMPLETE.exit();
    }

    private Finding pin(Lab lab) {
        try {
            return Finding.ok(
                    "fork",
                    lab.branch() + " is at "
                            + workspace.fork().pin(lab.branch()).commit());
        } catch (IOException | BadUsage e) {
            return new Finding(
                    Finding.Level.PROBLEM,
                    "fork",
                    String.valueOf(e.getMessage()),
                    "correct FORK or BRANCH, until 'git ls-remote' shows that branch here");
        }
    }
}
