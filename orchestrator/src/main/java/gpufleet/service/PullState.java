package gpufleet.service;

import gpufleet.agent.json.StoredNames;
import java.util.List;

/**
 * What is known of an open pull request.
 *
 * @param updatedAt the forge's time of its last change, once the comments up to then have been read; else empty
 * @param approved the commits that someone who may write has asked to be tested
 * @param commands the comments that have been acted on, each as its id and its command
 * @param comment what our comment was last made from
 */
@StoredNames("head updatedAt approved commands comment")
record PullState(String head, String updatedAt, List<String> approved, List<String> commands, String comment) {
    static final PullState NEW = new PullState("", "", List.of(), List.of(), "");

    PullState withComment(String other) {
        return new PullState(head, updatedAt, approved, commands, other);
    }
}
