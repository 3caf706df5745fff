package gpufleet.cli;

import gpufleet.inquiry.Bench;
import gpufleet.inquiry.Case;
import gpufleet.inquiry.Triage;
import gpufleet.model.BadUsage;
import gpufleet.model.RunResult;
import gpufleet.model.Story;
import gpufleet.model.Triaged;
import gpufleet.model.Verdict;
import gpufleet.report.NewsText;
import gpufleet.report.Screen;
import gpufleet.store.RunRecord;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
        name = "triage",
        description =
                "Run each new failure again, and its last good commit, on the same card; say code, machine, flaky or unclear.")
final class TriageCommand implements Callable<Integer> {
    @Mixin
    private Workspace workspace = new Workspace();

    @Mixin
    private RunChoice choice = new RunChoice();

    @Option(names = "--all", description = "Also the failures that are not new.")
    private boolean all;

    @Option(
            names = "--repeat",
            paramLabel = "N",
            description = "How often to run each test at each commit. Default: ${DEFAULT-VALUE}.")
    private int tries = Triage.USUAL_TRIES;

    @Override
    public Integer call() throws IOException {
        RunCommand.checkRange("--repeat", tries, 1);
        RunRecord run = choice.open(workspace);
        RunResult result = run.result();
        if (result.running()) {
            throw new BadUsage("the run " + run.plan().run() + " has no result here yet; attach to it first");
        }
        Story story = workspace.story(run, result);
        List<Case> failures = Case.in(result, story.news());
        List<Case> chosen =
                failures.stream().filter(failure -> all || failure.isNew()).toList();
        if (chosen.isEmpty()) {
            workspace
                    .out()
                    .println("No test "
                            + (failures.isEmpty()
                                    ? "failed in run " + run.plan().run() + "."
                                    : "failed anew in run " + run.plan().run()
                                            + "; --all takes the old failures too."));
            return 0;
        }
        Bench bench = workspace.bench(run.plan(), workspace.out()::println);
        List<Triaged> found = new Triage(bench, tries).run(chosen, story.news());
        NewsText.triage(result, found, Screen.standard(workspace.out())).forEach(workspace.out()::println);
        if (bench.whyStopped().isPresent()) {
            return Verdict.CANCELLED.exit();
        }
        run.addTriage(found);
        return 0;
    }
}
