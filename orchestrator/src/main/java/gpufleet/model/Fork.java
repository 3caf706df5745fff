package gpufleet.model;

import gpufleet.agent.json.StoredNames;
import gpufleet.agent.protocol.Secrets;

/** @param location a git URL or, if {@code onThisMachine}, an absolute path */
@StoredNames("location onThisMachine")
public record Fork(String location, boolean onThisMachine) {

    @Override
    public String toString() {
        return Secrets.redact(location);
    }
}
