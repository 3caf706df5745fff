package gpufleet.model;

import gpufleet.agent.protocol.Secrets;

/** @param location a git URL or, if {@code onThisMachine}, an absolute path */
public record Fork(String location, boolean onThisMachine) {

    @Override
    public String toString() {
        return Secrets.redact(location);
    }
}
