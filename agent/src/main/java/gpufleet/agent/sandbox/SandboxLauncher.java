package gpufleet.agent.sandbox;

import gpufleet.agent.util.AgentJar;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ResourceText;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/**
 * The program that confines a command on this server.
 *
 * @param kind "namespaces", "landlock" or the path of bubblewrap
 */
public record SandboxLauncher(String python, String kind) {
    /** The launcher's folder in the agent's jar, from where Python runs it. */
    public static final String FOLDER = "gpufleet/agent/sandbox";

    private static final List<String> MODULES = List.of(
            "__main__",
            "sandbox_rules",
            "sandbox_linux",
            "sandbox_namespaces",
            "sandbox_landlock",
            "sandbox_supervisor",
            "sandbox_sockets");

    /** A script that tries each kind of sandbox. {@link #chosen} reads its output. */
    public static String choiceScript() throws IOException {
        return resource("choose.sh") + "choose_sandbox " + Bash.quote(path()) + "\n";
    }

    /** Like {@link #choiceScript}, for a server that may not have the agent yet. It leaves no files behind. */
    public static String standaloneChoiceScript() throws IOException {
        StringBuilder script = new StringBuilder(resource("choose.sh") + "launcher=$(mktemp -d) || exit\n");
        for (String module : MODULES) {
            script.append("printf %s " + Bash.quote(resource(module + ".py")) + " > \"$launcher\"/" + module + ".py\n");
        }
        return script + "choose_sandbox \"$launcher\"\nrm -r \"$launcher\"\n";
    }

    /** @throws IOException if none works, with the reason and, after a semicolon, the fix */
    public static SandboxLauncher chosen(List<String> output) throws IOException {
        Optional<String> python = answer("python", output);
        Optional<String> kind = answer("kind", output);
        if (python.isEmpty() || kind.isEmpty()) {
            throw new IOException("untrusted code needs a sandbox, and "
                    + answer("lacks", output).orElse("SETUP ended the search for one; try it in bash there"));
        }
        return new SandboxLauncher(python.get(), kind.get());
    }

    public String name() {
        return kind.startsWith("/") ? "bubblewrap" : kind;
    }

    List<String> words() {
        return List.of(python, "-ISB", path(), kind);
    }

    private static String path() {
        return AgentJar.path() + "/" + FOLDER;
    }

    private static Optional<String> answer(String key, List<String> output) {
        String start = "sandbox " + key + " ";
        return output.stream()
                .filter(line -> line.startsWith(start))
                .map(line -> line.substring(start.length()))
                .findFirst();
    }

    private static String resource(String name) throws IOException {
        return ResourceText.read(SandboxLauncher.class, name);
    }
}
