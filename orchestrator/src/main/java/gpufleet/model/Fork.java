package gpufleet.model;

import gpufleet.agent.protocol.Secrets;
import gpufleet.agent.protocol.StoredNames;

/** @param location a git URL or, if {@code onThisMachine}, an absolute path */
@StoredNames("location onThisMachine")
public record Fork(String location, boolean onThisMachine) {

    @Override
    public String toString() {
        return Secrets.redact(location);
    }
}
