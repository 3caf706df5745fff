package gpufleet.model;

import gpufleet.agent.json.StoredNames;
import java.util.List;

/** A commit of the project. */
@StoredNames("id subject author parents")
public record Commit(String id, String subject, String author, List<String> parents) {
    @Override
    public String toString() {
        return id + " \"" + subject + "\" by " + author;
    }
}
