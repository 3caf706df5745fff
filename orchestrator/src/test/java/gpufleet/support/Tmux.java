package gpufleet.support;

import gpufleet.agent.util.Bash;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** A real terminal with bash in it, in which {@code gpufleet} is the packaged jar. */
public final class Tmux {
    private final Sandbox box;
    private final List<String> tmux;

    public Tmux(Sandbox box) throws Exception {
        Programs.require("tmux");
        this.box = box;
        this.tmux = List.of("tmux", "-S", box.root.resolve("tmux.sock").toString());
        box.program(
                "gpufleet",
                "exec " + Sandbox.JAVA + " " + Bash.join(CdsArchive.options()) + " -jar " + Sandbox.JAR + " \"$@\"");
        run("new-session", "-d", "-x", "150", "-y", "60", "bash --norc");
        box.services.add(() -> run("kill-server"));
    }

    public void type(String line) throws Exception {
        run("send-keys", "-l", line);
        press("Enter");
    }

    public void press(String key) throws Exception {
        run("send-keys", key);
    }

    public void resize(int columns, int rows) throws Exception {
        run("resize-window", "-x", Integer.toString(columns), "-y", Integer.toString(rows));
    }

    public String screen() throws Exception {
        return run("capture-pane", "-p", "-J", "-S", "-");
    }

    /** Waits until the regular expression is found on the screen, or above it. */
    public void await(String regex) throws Exception {
        try {
            Sandbox.until(() ->
                    Pattern.compile(regex, Pattern.MULTILINE).matcher(screen()).find());
        } catch (RuntimeException e) {
            throw new AssertionError("no " + regex + " in:\n" + screen(), e);
        }
    }

    private String run(String... words) throws Exception {
        return box.start(Stream.concat(tmux.stream(), Stream.of(words)).toList())
                .exits(0)
                .out();
    }
}
