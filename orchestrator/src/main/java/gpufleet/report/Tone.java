package gpufleet.report;

import gpufleet.agent.protocol.Outcome;

/** A colour by its meaning. It only ever repeats what the words say. */
enum Tone {
    GOOD("32"),
    BAD("1;31"),
    DOUBT("33"),
    QUIET("2"),
    STRONG("1");

    private final String code;

    Tone(String code) {
        this.code = code;
    }

    static Tone of(Outcome outcome) {
        return outcome.failure() ? BAD : outcome.trouble() ? DOUBT : GOOD;
    }

    String paint(String text, boolean colour) {
        return colour ? "\033[" + code + "m" + text + "\033[0m" : text;
    }
}
