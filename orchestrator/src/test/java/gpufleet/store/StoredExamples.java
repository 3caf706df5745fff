package gpufleet.store;

import gpufleet.agent.protocol.Card;
import gpufleet.agent.protocol.Choice;
import gpufleet.agent.protocol.Cluster;
import gpufleet.agent.protocol.Costs;
import gpufleet.agent.protocol.Event;
import gpufleet.agent.protocol.Figure;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Policy;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.protocol.RunnerKind;
import gpufleet.agent.protocol.Share;
import gpufleet.agent.protocol.Split;
import gpufleet.agent.protocol.Status;
import gpufleet.agent.protocol.Unit;
import gpufleet.agent.protocol.Usage;
import gpufleet.config.Baselines;
import gpufleet.model.Address;
import gpufleet.model.Commit;
import gpufleet.model.Contact;
import gpufleet.model.Fork;
import gpufleet.model.Past;
import gpufleet.model.Pin;
import gpufleet.model.Plan;
import gpufleet.model.TestId;
import gpufleet.model.Triaged;
import java.util.List;
import java.util.Map;

/** An instance of every stored record, with every field set and no two fields of one type alike. */
final class StoredExamples {
    private static final Event.Log LOG = new Event.Log(7, "the tail");
    private static final Fork FORK = new Fork("/srv/fork", true);
    private static final Choice FILTER = new Choice(
            List.of("test*"),
            List.of("label"),
            true,
            List.of("affected"),
            List.of(new Choice.Part("a backend", "a suite", "a unit", "a test")));
    private static final Costs TIMINGS = new Costs(
            9, 1.5, 0.25, Map.of("unit", new Costs.Cost(3, 0.5, Map.of("slow test", 4.5), 1024L)), List.of(10L, 20L));
    private static final Figure.Baseline BASELINE =
            new Figure.Baseline("suite", "test", "gflops", "cuda", "H100", 100.5);

    private StoredExamples() {}

    static List<Event> events() {
        Usage usage = new Usage(
                3,
                1004,
                2.5,
                List.of("GPU-a"),
                11L,
                12L,
                true,
                List.of(new Figure("test", "gflops", "H100", 99.5, 100.5)),
                "n1");
        return List.of(
                new Event.Started(1, 1001, "/home/work"),
                new Event.Entered(1002, Event.Phase.BUILD, "compile"),
                new Event.Notice("a note"),
                new Event.CheckedOut("abc123"),
                new Event.Probed(
                        Recipe.Needs.NVIDIA,
                        Event.Presence.PRESENT,
                        "2 cards",
                        List.of(new Card("H100", "GPU-a", 80L, "580.1")),
                        "CUDA 13"),
                new Event.Built("compile", true, 1.5, LOG),
                new Event.Listed(
                        "cuda",
                        "suite",
                        List.of(new Unit("unit", List.of("test"))),
                        List.of("test*"),
                        2,
                        "a problem",
                        LOG,
                        new Event.Whole(5, 77, 4)),
                new Event.Settled("cuda", "suite", List.of("unit")),
                new Event.Tested(
                        1003,
                        "cuda",
                        "suite",
                        "unit",
                        "test",
                        Outcome.FAILED,
                        2,
                        0.5,
                        "a message",
                        LOG,
                        usage,
                        null,
                        null),
                new Event.Submitted("41", "42"),
                new Event.Kept("cuda", "suite", "out/plot.png", 8),
                new Event.FailedFast(1005),
                new Event.Fault(Status.GPU_FAULT, "a fault", LOG),
                new Event.Ended(1006, true),
                // With the fields that were added within format 1.
                new Event.Tested(
                        1007, "cuda", "suite", "unit", "test", Outcome.CRASHED, 3, 0.5, "", null, null, true, false));
    }

    static Plan plan() {
        return new Plan(
                1,
                "20260101-000000-aaaa",
                Job.Goal.TEST,
                FORK,
                new Pin("main", "refs/heads/main", "abc123", "/home/tree"),
                FILTER,
                List.of("mapped"),
                List.of("a note"),
                List.of(assignment()),
                new Plan.Scope("trunk", true, false));
    }

    static RunRecord.Heirs failover() {
        return new RunRecord.Heirs(1, List.of(assignment()));
    }

    static Contact launchState() {
        return new Contact(1, Contact.Stage.ASKED, Status.UNREACHABLE, "no route", null);
    }

    static RunRecord.Findings triage() {
        return new RunRecord.Findings(
                1,
                List.of(new Triaged(
                        new TestId("pool p", "cuda", "suite", "test"),
                        Triaged.Cause.CODE,
                        List.of("evidence"),
                        new Triaged.Culprit(List.of(new Commit("abc123", "Subject", "Author", List.of("def456")))))));
    }

    static Past timings() {
        return new Past(
                1,
                Map.of(
                        "gpu1",
                        new Past.OfServer(
                                Map.of("nvidia", "present"),
                                Map.of("compile", 1.5),
                                Map.of("cuda/suite", new Past.Pace(9, 2.5, 4)))),
                Map.of("pool p", Map.of("cuda/suite", TIMINGS)));
    }

    static Baselines baselines() {
        return new Baselines(1, List.of(BASELINE));
    }

    private static Plan.Assignment assignment() {
        Address address = new Address(
                "host",
                "user",
                "/ssh/config",
                "~/work",
                "/bin/java",
                "/jre.tgz",
                new Address.Link(Address.Client.SYSTEM, 5000));
        return new Plan.Assignment("folder", address, job(), true, Map.of("nvidia", "present"), "p");
    }

    private static Job job() {
        Share share = new Share(
                List.of(new Share.Cut(new Split(List.of(1, 2), Map.of("unit", 1), 6, List.of(0, 1)), List.of(1))),
                List.of("done"));
        return new Job(
                1,
                "20260101-000000-aaaa",
                Job.Goal.LIST,
                new Job.Source("/srv/fork", "refs/heads/main", "abc123", true),
                new Job.Machine(
                        "gpu1",
                        "module load cuda",
                        List.of("GPU-a"),
                        4,
                        new Job.Leasing("/leases", 6000),
                        List.of("TOKEN")),
                recipe(),
                List.of("forced"),
                FILTER,
                new Job.Mode(2, true, 42),
                Map.of("suite", List.of("old test")),
                Map.of("cuda/suite", TIMINGS),
                Map.of("cuda/suite", share),
                new Cluster(List.of("--gres=gpu:1"), List.of("--time=9"), List.of(0, 1), 2, -2));
    }

    private static Recipe recipe() {
        Policy policy = new Policy(
                3,
                List.of(10, 5),
                true,
                List.of(new Policy.Label("slow", List.of("big*"), 2, 7000L, true, false)),
                List.of("off*"),
                "disabled.txt",
                List.of(new Policy.KnownFailure(List.of("half"), List.of("cuda"), "T4", "no fp16")),
                new Policy.NewTests("main", 4, 8000),
                List.of("out/*.png"),
                List.of(new Figure.Rule("gflops", "(.+) GFLOP/s", List.of("gemm"), true, 0.1, List.of(BASELINE))));
        return new Recipe(
                "source env.sh",
                List.of(new Recipe.Step(
                        "compile", "make", "build", List.of("src/**"), List.of("a.out"), List.of("cuda"), 9000)),
                List.of(new Recipe.Backend("cuda", Recipe.Needs.NVIDIA, Map.of("A", "1"), "CudaBackend")),
                List.of(new Recipe.Suite(
                        "suite",
                        RunnerKind.PYTEST,
                        "tests",
                        Map.of("command", "pytest"),
                        List.of("cuda"),
                        Map.of("B", "2"),
                        4000,
                        policy,
                        2,
                        512,
                        3,
                        new Recipe.Packing(true, false, List.of("earlier")))));
    }
}
