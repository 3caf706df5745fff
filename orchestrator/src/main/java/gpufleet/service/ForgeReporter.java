package gpufleet.service;

import gpufleet.app.BaseRun;
import gpufleet.forge.CommitStatus;
import gpufleet.forge.Forge;
import gpufleet.forge.ForgeException;
import gpufleet.report.Markdown;
import gpufleet.report.MarkdownReport;
import gpufleet.report.RerunCommand;
import gpufleet.report.html.PageLinks;
import gpufleet.store.RunRecord;
import gpufleet.store.RunStore;
import gpufleet.util.Text;
import gpufleet.verdict.RunResult;
import gpufleet.verdict.Verdict;
import java.io.IOException;
import java.net.URI;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Tells the forge whatever differs from what it was last told. Telling it twice does no harm, so any moment may be the last. */
record ForgeReporter(
        Forge forge,
        CheckQueue queue,
        RunStore store,
        @Nullable URI pages,
        Consumer<String> warnings) {
    /** A comment is public, so it shows no path of this machine. */
    private static final RerunCommand RERUN = new RerunCommand(List.of("gpufleet"), List.of());

    /** Ends the key of a comment on a red run that had no base to compare with. */
    private static final String NO_BASE = " without a base";

    private interface Message {
        void send() throws IOException;
    }

    /** Returns false if the forge refused something that is to be tried again. */
    boolean report() throws IOException {
        boolean whole = true;
        for (Map.Entry<String, CommitStatus> due : queue.unsentStatuses(pages).entrySet()) {
            whole &= send(
                    () -> forge.setStatus(due.getKey(), due.getValue()),
                    () -> queue.markSent(due.getKey(), due.getValue()));
        }
        for (int pull : queue.pulls()) {
            whole &= comment(pull);
        }
        queue.forgetReported(pages);
        return whole;
    }

    /** The comments that lacked a run of the branch are written again. */
    void branchWasTested() {
        queue.pulls().stream()
                .filter(pull -> queue.pull(pull).comment().endsWith(NO_BASE))
                .forEach(pull -> queue.setPull(pull, queue.pull(pull).withComment("")));
    }

    private boolean comment(int pull) throws IOException {
        PullState state = queue.pull(pull);
        Check check = queue.checkOf(pull).orElse(null);
        Check.Result result = check == null ? null : check.result();
        String key = state.head() + (check == null ? " unapproved" : result == null ? " pending" : " " + check.run());
        if (state.comment().equals(key) || state.comment().equals(key + NO_BASE)) {
            return true;
        }
        String commit = Markdown.code(Text.shortId(state.head()));
        if (check == null) {
            return setComment(
                    pull,
                    key,
                    "### gpufleet: waiting for approval\n\nCode from outside runs on the GPU servers only after someone who may write to this repository has read it. To test "
                            + commit + ", comment:\n\n" + Markdown.block("/gpufleet test " + state.head()),
                    true);
        } else if (result == null) {
            // An earlier commit's verdict must not stand meanwhile, but a first comment can wait for the result.
            return setComment(
                    pull, key, "### gpufleet: pending\n\nThe tests of " + commit + " have not finished.\n", false);
        }
        return commentOnResult(pull, key, check, result);
    }

    private boolean commentOnResult(int pull, String key, Check check, Check.Result result) throws IOException {
        String footer = "Comment `/gpufleet retest` to run it again.\n";
        RunRecord run = store.find(check.run()).orElse(null);
        if (run == null) {
            return setComment(
                    pull,
                    key,
                    "### gpufleet: " + Text.label(result.verdict()) + "\n\n"
                            + Markdown.block(Text.shortId(check.subject().commit()) + ": " + result.summary()) + footer,
                    true);
        }
        boolean red = result.verdict() == Verdict.RED;
        RunResult base = red
                ? BaseRun.find(
                                store,
                                run.plan(),
                                check.subject().branch(),
                                check.subject().baseCommit())
                        .orElse(null)
                : null;
        String link = pages == null
                ? ""
                : "[The run's page](" + pages + PageLinks.pathOf(check.run()) + ") has every result. ";
        return setComment(
                pull,
                red && base == null ? key + NO_BASE : key,
                new MarkdownReport(run.result(), base, RERUN).text() + link + footer,
                true);
    }

    private boolean setComment(int pull, String key, String text, boolean mayCreate) throws IOException {
        return send(
                () -> forge.setComment(pull, text, mayCreate),
                () -> queue.setPull(pull, queue.pull(pull).withComment(key)));
    }

    /** What the forge calls invalid, such as the status of a commit that is gone, is given up. */
    private boolean send(Message message, Runnable markSent) throws IOException {
        try {
            message.send();
        } catch (ForgeException e) {
            if (!e.isOfRequest()) {
                throw e;
            }
            warnings.accept(String.valueOf(e.getMessage()));
            if (e.status() != 422) {
                return false;
            }
        }
        markSent.run();
        return true;
    }
}
