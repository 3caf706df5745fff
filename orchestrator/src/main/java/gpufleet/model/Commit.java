package gpufleet.model;

import java.util.List;

/** A commit of the project. */
public record Commit(String id, String subject, String author, List<String> parents) {
    @Override
    public String toString() {
        return id + " \"" + subject + "\" by " + author;
    }
}
