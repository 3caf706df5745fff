package gpufleet.model;

import gpufleet.agent.protocol.StoredNames;
import gpufleet.agent.protocol.Words;

/** A run's answer, and the exit code that carries it. */
@StoredNames("green red incomplete cancelled")
public enum Verdict {
    GREEN(0),
    RED(1),
    INCOMPLETE(3),
    CANCELLED(130);

    private final int exit;

    Verdict(int exit) {
        this.exit = exit;
    }

    public int exit() {
        return exit;
    }

    @Override
    public String toString() {
        return Words.of(this);
    }
}
