package gpufleet.report;

import gpufleet.model.Past;
import gpufleet.model.ServerState;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import org.jline.terminal.Terminal;
import org.jline.terminal.TerminalBuilder;
import org.jspecify.annotations.Nullable;

/**
 * Where a command writes for a person.
 *
 * @param terminal null in a pipe or under cron
 */
public record Screen(PrintWriter out, @Nullable Terminal terminal) {

    public static final Screen NOWHERE = new Screen(new PrintWriter(Writer.nullWriter()), null);

    /** JLine is loaded only if there may be a terminal. */
    @SuppressWarnings("SystemConsoleNull") // Where a JDK gives a pipe a console, JLine then finds it dumb.
    public static Screen standard(PrintWriter out) throws IOException {
        if (System.console() == null
                || System.getenv().getOrDefault("TERM", "dumb").equals("dumb")) {
            return new Screen(out, null);
        }
        Terminal terminal = TerminalBuilder.builder()
                .system(true)
                .systemOutput(TerminalBuilder.SystemOutput.SysOut)
                .provider("exec")
                .encoding(StandardCharsets.UTF_8)
                .nativeSignals(false)
                .graphemeCluster(false)
                .dumb(true)
                .build();
        return new Screen(out, terminal.getType().startsWith(Terminal.TYPE_DUMB) ? null : terminal);
    }

    public Progress progress(List<ServerState> servers, Past past) {
        return terminal == null ? new PlainProgress(out) : new LiveProgress(terminal, servers, past, colour());
    }

    boolean colour() {
        return terminal != null && System.getenv().getOrDefault("NO_COLOR", "").isEmpty();
    }

    String paint(Tone tone, String text) {
        return tone.paint(text, colour());
    }
}
