package gpufleet.doctor;

import gpufleet.report.ConsoleOutput;
import gpufleet.report.Style;
import gpufleet.util.Text;
import java.util.List;

/** The doctor's findings, server by server. */
public final class DoctorReport {
    private static final int COLUMN = 9;

    private final ConsoleOutput console;
    private int problems;
    private int warnings;

    public DoctorReport(ConsoleOutput console) {
        this.console = console;
    }

    public void print(String server, List<Finding> findings) {
        console.out().println(console.paint(Style.STRONG, Text.line(server)));
        for (Finding finding : findings) {
            String label =
                    switch (finding.level()) {
                        case OK -> console.paint(Style.GOOD, Text.pad("ok", COLUMN));
                        case WARNING -> console.paint(Style.WARNING, Text.pad("WARNING", COLUMN));
                        case PROBLEM -> console.paint(Style.BAD, Text.pad("PROBLEM", COLUMN));
                    };
            problems += finding.level() == Finding.Level.PROBLEM ? 1 : 0;
            warnings += finding.level() == Finding.Level.WARNING ? 1 : 0;
            console.out().println("  " + label + Text.line(Text.pad(finding.check() + " ", COLUMN) + finding.text()));
            if (!finding.fix().isEmpty()) {
                console.out().println(" ".repeat(2 + 2 * COLUMN) + "fix: " + Text.line(finding.fix()));
            }
        }
        console.out().println();
    }

    /** Returns whether there was no problem. */
    public boolean printTotals() {
        console.out().println(Text.count(problems, "problem") + ", " + Text.count(warnings, "warning"));
        return problems == 0;
    }
}
