package gpufleet.agent.protocol;

import java.util.List;

/** The runners that a suite can name, with the recipe keys that each reads. */
public enum RunnerKind {
    COMMAND("command", "list expect skip-exit"),
    HAT("command", "sources");

    private final String required;
    private final String optional;

    RunnerKind(String required, String optional) {
        this.required = required;
        this.optional = optional;
    }

    public List<String> requiredKeys() {
        return List.of(required.split(" "));
    }

    public List<String> keys() {
        return List.of((required + " " + optional).split(" "));
    }

    @Override
    public String toString() {
        return Words.of(this);
    }
}
