package gpufleet.agent.runner.julia;

import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ConfinedFiles;
import gpufleet.agent.util.ListFile;
import gpufleet.agent.util.ResourceText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Makes a command's Julia load our hook {@code gpufleet.jl}, and writes the files that tell the hook what to do. */
final class JuliaHook {
    private static final String FILE = "gpufleet.jl";

    /**
     * Matches a call of Julia with an option or a script after it. It includes juliaup's channel, which must stay
     * first.
     */
    private static final Pattern PROGRAM = Pattern.compile(
            "(?<![^\\s;&|(])[\"']?((?:[^\\s;&|(=]*/)?julia|\\$\\{?JULIA\\w*}?)[\"']?(?: +\\+\\S+)?(?=\\s+(?:-|[\"'$]|\\S+\\.jl\\b))");

    /** A Julia that one of these commands starts cannot see the hook's file. */
    private static final Pattern ELSEWHERE = Pattern.compile("\\b(?:(?:docker|podman) +(?:run|exec)|ssh) ");

    /**
     * A wrapper for julia. It removes itself from the PATH, so that a Julia which a test starts does not load the hook.
     */
    private static final String LAUNCHER = """
            #!/usr/bin/env bash
            here=%s
            PATH=${PATH//"$here:"/}
            case ${1-} in +*) exec julia "$1" -L %2$s "${@:2}" ;; esac
            exec julia -L %2$s "$@"
            """;

    private final Path tempDir;
    private final Path dir;

    /** @param dir where the command runs */
    JuliaHook(Path tempDir, Path dir) {
        this.tempDir = tempDir;
        this.dir = dir;
    }

    void askForList() throws IOException {
        ConfinedFiles.write(tempDir.resolve("gpufleet-listing"), "");
    }

    void choose(List<String> entries) throws IOException {
        ConfinedFiles.write(tempDir.resolve("gpufleet-entries"), ListFile.text(entries));
    }

    /**
     * Adds the hook to the command. One that does not name Julia, such as {@code make test}, gets a wrapper on its PATH
     * instead.
     */
    String addTo(String command) throws IOException {
        String hook = Bash.quote(write().toString());
        String hooked = PROGRAM.matcher(command)
                .replaceAll(word ->
                        Matcher.quoteReplacement(word.group() + (startsJuliaHere(command, word) ? " -L " + hook : "")));
        if (!hooked.equals(command)) {
            return hooked;
        }
        Path folder = Files.createDirectories(tempDir.resolve("gpufleet-julia"));
        String quoted = Bash.quote(folder.toString());
        Path launcher = ConfinedFiles.write(folder.resolve("julia"), LAUNCHER.formatted(quoted, hook));
        Files.setPosixFilePermissions(launcher, PosixFilePermissions.fromString("rwx------"));
        return "export PATH=" + quoted + ":\"$PATH\"; " + command;
    }

    private boolean startsJuliaHere(String command, MatchResult word) {
        String before = command.substring(0, word.start());
        boolean isFolder = before.matches("(?s).*\\s-\\S+\\s+") && Files.isDirectory(dir.resolve(word.group(1)));
        return !isFolder && !ELSEWHERE.matcher(before).find();
    }

    private Path write() throws IOException {
        return ConfinedFiles.write(tempDir.resolve(FILE), ResourceText.read(JuliaHook.class, FILE));
    }
}
