package gpufleet.service;

import gpufleet.forge.Comment;
import gpufleet.forge.Forge;
import gpufleet.forge.ForgeException;
import gpufleet.forge.PullRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Brings the queue into step with the forge, and decides whose code may run. */
record ForgePoller(Forge forge, CheckQueue queue, Consumer<String> warnings) {
    /** Only at the very start of a comment, so that neither a quotation nor a test's output in our own comment is one. */
    private static final Pattern COMMAND =
            Pattern.compile("\\A\\s*/gpufleet\\h+(?:retest|test\\h+`?(\\p{XDigit}{40})`?)\\h*(?:\\R|\\z)");

    /** Returns false if a pull request could not be read. The others are not held up by it. */
    boolean poll(String branch) throws ForgeException {
        queue.branchIsAt(branch, forge.branchHead(branch));
        List<PullRequest> open = forge.openPulls();
        for (int known : queue.pulls()) {
            if (open.stream().noneMatch(pull -> pull.number() == known) && !forge.isOpen(known)) {
                queue.closePull(known);
            }
        }
        boolean whole = true;
        for (PullRequest pull : open) {
            try {
                update(pull);
            } catch (ForgeException e) {
                if (!e.isOfRequest()) {
                    throw e;
                }
                warnings.accept("pull/" + pull.number() + " is not tested: " + e.getMessage());
                whole = false;
            }
        }
        return whole;
    }

    private void update(PullRequest pull) throws ForgeException {
        int number = pull.number();
        String head = pull.head().sha();
        PullState known = queue.pull(number);
        if (known.head().equals(head) && known.updatedAt().equals(pull.updatedAt())) {
            return;
        }
        String updatedAt = forge.hasSettled(pull) ? pull.updatedAt() : "";
        List<String> approved = new ArrayList<>(known.approved());
        List<String> commands = new ArrayList<>(known.commands());
        boolean again = false;
        for (Comment comment : forge.comments(number)) {
            Matcher command = COMMAND.matcher(comment.text());
            if (!command.find()
                    || commands.contains(comment.id() + " " + command.group().strip())) {
                continue;
            }
            commands.add(comment.id() + " " + command.group().strip());
            if (forge.mayWrite(comment.user())) {
                Optional<String> commit = Optional.ofNullable(command.group(1)).map(id -> id.toLowerCase(Locale.ROOT));
                commit.ifPresent(approved::add);
                again |= commit.orElse(head).equals(head);
            }
        }
        Check current = queue.checkOf(number)
                .filter(check -> check.subject().commit().equals(head))
                .orElse(null);
        if (current == null || (again && current.stage() != Check.Stage.QUEUED)) {
            requeue(
                    pull,
                    approved.contains(head),
                    current == null ? "a newer commit was pushed" : "it was asked for again");
        }
        queue.setPull(number, new PullState(head, updatedAt, approved, commands, known.comment()));
    }

    /** The forge is asked before the queue is changed, so that a failure loses nothing. */
    private void requeue(PullRequest pull, boolean approved, String reason) throws ForgeException {
        boolean trusted = forge.isFromOwnBranch(pull) || forge.mayWrite(pull.user());
        queue.cancel(pull.number(), reason);
        if (trusted || approved) {
            queue.add(new Check.Subject(
                    pull.number(), pull.head().sha(), pull.base().ref(), pull.baseCommit(), trusted));
        }
    }
}
