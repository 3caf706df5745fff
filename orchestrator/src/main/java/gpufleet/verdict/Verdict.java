package gpufleet.verdict;

import gpufleet.agent.json.JsonNames;
import gpufleet.agent.json.StoredNames;

/** A run's answer, and the exit code that carries it. */
@StoredNames("green red incomplete cancelled")
public enum Verdict {
    GREEN(0),
    RED(1),
    INCOMPLETE(3),
    CANCELLED(130);

    private final int exitCode;

    Verdict(int exitCode) {
        this.exitCode = exitCode;
    }

    public int exitCode() {
        return exitCode;
    }

    @Override
    public String toString() {
        return JsonNames.of(this);
    }
}
