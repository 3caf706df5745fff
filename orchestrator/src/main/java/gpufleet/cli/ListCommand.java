package gpufleet.cli;

import gpufleet.agent.protocol.Job.Goal;
import gpufleet.model.Plan;
import gpufleet.model.ServerState;
import gpufleet.model.SuiteState;
import gpufleet.plan.Manner;
import gpufleet.report.Screen;
import gpufleet.report.Text;
import gpufleet.run.Errand;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
        name = "list",
        description = {
            "Print the tests that would run: server, backend, suite and name, with tabs between.",
            "Tests can be listed only after the build, so it builds what is out of date."
        })
final class ListCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private Targets targets = new Targets();

    @Mixin
    private TestChoice choice = new TestChoice();

    @Override
    public Integer call() throws IOException {
        Plan plan = targets.plan(workspace, choice.request(Goal.LIST, targets, Manner.USUAL), choice);
        if (targets.dryRun) {
            return 0;
        }
        RunRecord run = workspace.store().create(plan);
        Screen aside = new Screen(workspace.err(), null);
        Attendance attendance = new Attendance(workspace, run, aside);
        attendance.drive(Errand.FINISH);
        for (ServerState server : run.states()) {
            for (SuiteState suite : server.suites().values()) {
                String where = String.join(
                        "\t",
                        server.name(),
                        suite.listed().backend(),
                        suite.listed().suite());
                suite.expected().forEach(test -> workspace.out().println(Text.safe(where + "\t" + test)));
            }
        }
        workspace.summary(run, run.result(), aside).printTrouble();
        return attendance.exit(run.result());
    }
}
