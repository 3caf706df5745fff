package gpufleet.report;

import gpufleet.model.Finding;
import java.util.List;

/** The doctor's findings, server by server. */
public final class Diagnosis {
    private static final int COLUMN = 9;

    private final Screen screen;
    private int problems;
    private int warnings;

    public Diagnosis(Screen screen) {
        this.screen = screen;
    }

    public void print(String server, List<Finding> findings) {
        screen.out().println(screen.paint(Tone.STRONG, Text.line(server)));
        for (Finding finding : findings) {
            String label =
                    switch (finding.level()) {
                        case OK -> screen.paint(Tone.GOOD, Text.pad("ok", COLUMN));
                        case WARNING -> screen.paint(Tone.DOUBT, Text.pad("WARNING", COLUMN));
                        case PROBLEM -> screen.paint(Tone.BAD, Text.pad("PROBLEM", COLUMN));
                    };
            problems += finding.level() == Finding.Level.PROBLEM ? 1 : 0;
            warnings += finding.level() == Finding.Level.WARNING ? 1 : 0;
            screen.out().println("  " + label + Text.line(Text.pad(finding.check(), COLUMN) + finding.text()));
            if (!finding.mend().isEmpty()) {
                screen.out().println(" ".repeat(2 + 2 * COLUMN) + "mend: " + Text.line(finding.mend()));
            }
        }
        screen.out().println();
    }

    /** Returns whether there was no problem. */
    public boolean conclude() {
        screen.out().println(Text.count(problems, "problem") + ", " + Text.count(warnings, "warning"));
        return problems == 0;
    }
}
