package gpufleet.model;

import gpufleet.agent.protocol.Event.Fault;
import gpufleet.agent.protocol.Event.Listed;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Event.Presence;
import gpufleet.agent.protocol.Event.Probed;
import gpufleet.agent.protocol.Event.Tested;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.Job.Goal;
import gpufleet.agent.protocol.Outcome;
import gpufleet.agent.protocol.Recipe.Backend;
import gpufleet.agent.protocol.Recipe.Needs;
import gpufleet.agent.protocol.Recipe.Suite;
import gpufleet.agent.protocol.Status;
import gpufleet.model.ServerResult.Cell;
import gpufleet.model.ServerResult.Problem;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Holds a server's journal against its job. What the job asked for and the journal does not show is a problem. */
final class ServerJudge {
    /** These keep tests from running, and cast no doubt on those that ran. */
    private static final Set<Status> LEAVES_ONLY_A_GAP = EnumSet.of(
            Status.UNREACHABLE,
            Status.HOST_KEY_REFUSED,
            Status.LOGIN_REFUSED,
            Status.NO_JAVA,
            Status.START_FAILED,
            Status.SYNC_FAILED,
            Status.SETUP_FAILED,
            Status.GPU_FAULT,
            Status.GPU_BUSY,
            Status.DISK_FULL,
            Status.LOST);

    private final ServerState state;
    private final Job job;
    private final List<Problem> problems = new ArrayList<>();
    private final List<String> notices;
    private Status status = Status.OK;

    ServerJudge(ServerState state) {
        this.state = state;
        this.job = state.job();
        this.notices = new ArrayList<>(state.notices());
    }

    ServerResult result() {
        for (Fault fault : state.faults()) {
            fault(fault.status(), fault.message(), fault.log());
        }
        checkEnd();
        boolean sound = status == Status.OK;
        List<Cell> cells =
                job.recipe().backends().stream().map(b -> cell(b, sound)).toList();
        return new ServerResult(
                state.name(),
                state.assignment().pool(),
                status,
                state.commit(),
                state.seconds(),
                state.phases(),
                state.steps(),
                state.artifacts(),
                cells,
                problems,
                notices);
    }

    private void checkEnd() {
        Contact contact = state.contact();
        if (state.cancelled()) {
            fault(Status.CANCELLED, "cancelled", null);
        } else if (!state.ended()) {
            String running = contact.stage() == Contact.Stage.NEW ? "not started yet" : "still running";
            fault(contact.status(), contact.message().isEmpty() ? running : contact.message(), null);
        } else if (status == Status.OK) {
            String wanted = job.source() == null ? state.commit() : job.source().commit();
            if (wanted == null || !wanted.equals(state.commit())) {
                fault(Status.SYNC_FAILED, "its journal does not show the commit that was pinned", null, false);
            }
        }
    }

    /** @param sound whether the job ended with no fault that would explain a gap */
    private Cell cell(Backend backend, boolean sound) {
        int before = problems.size();
        Probed probed = backend.needs() == Needs.NONE
                ? new Probed(Needs.NONE, Presence.PRESENT, "", List.of(), null)
                : state.probes().get(backend.needs());
        List<Tested> tests = new ArrayList<>();
        if (job.lists()) {
            if (probed != null) {
                checkHardware(backend, probed);
            }
            boolean expected = sound && (probed == null || probed.presence() != Presence.ABSENT);
            for (Suite suite : job.recipe().suitesOn(backend.name())) {
                String key = Job.key(backend.name(), suite.name());
                List<Tested> results = suite(key, state.suites().get(key), expected);
                if (suite.policy().failOnFlaky()
                        && results.stream().anyMatch(test -> test.outcome() == Outcome.FLAKY)) {
                    problems.add(new Problem(null, key + ": a flaky test counts as a failure here", true, null, false));
                }
                tests.addAll(results);
            }
        }
        Presence presence = probed == null ? null : probed.presence();
        boolean doubtful = problems.size() > before || presence == Presence.BROKEN;
        return new Cell(
                backend.name(),
                presence,
                probed == null ? "" : probed.detail(),
                probed == null ? List.of() : probed.cards(),
                probed == null ? null : probed.toolkit(),
                tests,
                doubtful);
    }

    private void checkHardware(Backend backend, Probed probed) {
        String before = state.assignment().hadBefore().get(backend.needs().toString());
        String name = backend.name();
        if (probed.presence() == Presence.ABSENT && (state.assignment().insists() || before != null)) {
            String why = state.assignment().insists()
                    ? "the server's section names it"
                    : "an earlier run found the hardware; if that is gone for good, set BACKENDS in the server's section";
            fault(Status.GPU_FAULT, name + " is absent (" + probed.detail() + "), but " + why, null);
        } else if (probed.presence() == Presence.CPU_ONLY) {
            String said = name + ": OpenCL has no GPU here, only the CPU (" + probed.detail() + ")";
            if (Presence.PRESENT.toString().equals(before)) {
                fault(Status.GPU_FAULT, said + ", but an earlier run found one", null, false);
            } else {
                notices.add(said);
            }
        }
    }

    private List<Tested> suite(String key, @Nullable SuiteState suite, boolean expected) {
        if (suite == null) {
            if (expected) {
                problems.add(new Problem(null, key + ": its journal does not show this suite", false, null, false));
            }
            return List.of();
        }
        Listed listed = suite.listed();
        if (listed.problem() != null) {
            problems.add(new Problem(null, key + ": " + listed.problem(), false, listed.log(), false));
        } else if ((listed.whole() == null ? suite.size() : listed.whole().tests()) == 0 && listed.leftOut() == 0) {
            problems.add(new Problem(null, key + ": the suite lists no tests", false, null, false));
        }
        if (job.goal() == Goal.LIST) {
            return List.of();
        }
        List<Tested> results = suite.results(whyMissing());
        if (listed.whole() == null && SuiteState.idle(results)) {
            problems.add(new Problem(null, key + ": no test passed", false, null, false));
        }
        return results;
    }

    private String whyMissing() {
        if (state.cancelled()) {
            return "the run was cancelled";
        }
        if (state.ended() && job.mode().failFast()) {
            return "not started, because of --fail-fast";
        }
        boolean running = !state.ended() && state.contact().status() == Status.RUNNING;
        return running ? "not finished yet" : "the server gave no result for it";
    }

    private void fault(Status kind, String message, @Nullable Log log) {
        fault(kind, message, log, LEAVES_ONLY_A_GAP.contains(kind));
    }

    /** The first fault names the status, except that a failed build outweighs others and a running job has none. */
    private void fault(Status kind, String message, @Nullable Log log, boolean onlyAGap) {
        boolean outweighs = status == Status.OK || kind == Status.BUILD_FAILED || kind == Status.RUNNING;
        status = outweighs ? kind : status;
        String whose = state.partName().isEmpty() || !state.stopped() || kind == Status.CANCELLED
                ? ""
                : state.partName() + ": ";
        problems.add(new Problem(kind, whose + message, kind == Status.BUILD_FAILED, log, onlyAGap));
    }
}
