package gpufleet.agent.environment;

import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.job.EventSink;
import gpufleet.agent.job.JobAbortedException;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent;
import gpufleet.agent.protocol.Recipe.Environment;
import gpufleet.agent.sandbox.UntrustedFolders;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ResourceText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;

/**
 * The packages that uv, pixi or conda installs for one checkout. They are kept outside its working tree, apart from a
 * person's own environment and from the removal of stale files. The scripts in this package's resources do the
 * installing.
 */
public final class ProjectEnvironment {
    private static final int OUTDATED = 74;
    private static final int UNAVAILABLE = 75;
    private static final String SAYS = "gpufleet: ";

    /**
     * Points an untrusted commit's caches into its own home, which is removed with it, whatever the set-up has
     * exported.
     */
    private static final String OWN_CACHES = """
            unset UV_CACHE_DIR UV_PYTHON_INSTALL_DIR PIP_CACHE_DIR RATTLER_CACHE_DIR "${!PIXI_CACHE_@}" XDG_CACHE_HOME XDG_DATA_HOME
            export UV_CACHE_DIR=~/.gpufleet-cache/uv PIXI_CACHE_DIR=~/.gpufleet-cache/pixi PIP_CACHE_DIR=~/.gpufleet-cache/pip
            export MAMBA_ROOT_PREFIX=~/.gpufleet-cache/mamba CONDA_PKGS_DIRS=~/.gpufleet-cache/mamba/pkgs
            """;

    private final Environment spec;
    private final RecipeShell shell;
    private final EventSink journal;
    private final Path folder;
    private final boolean clean;
    private final @Nullable Path tool;

    /** @param tool the path of uv, pixi or micromamba, which the controller found on the server or sent */
    public ProjectEnvironment(Job job, Path stateFolder, @Nullable Path tool, RecipeShell shell, EventSink journal) {
        this.spec = Objects.requireNonNull(job.recipe().environment());
        this.shell = shell;
        this.journal = journal;
        this.tool = tool;
        this.clean = Objects.equals(job.mode().cleanAfterMillis(), 0L);
        // With --local, the variants share one checkout.
        String variant = job.recipe().variantName();
        this.folder = (shell.isUntrusted() ? new UntrustedFolders(shell.checkout()).home() : stateFolder)
                .resolve(variant == null ? "environment" : "environment-" + variant);
    }

    /** Whether the environment is up to date. Ends the job if the project's lock file does not match its manifest. */
    public boolean isCurrent() throws IOException {
        return run("check", "check the environment");
    }

    public void make() throws IOException {
        run("make", "make the environment");
    }

    /** Makes the recipe's later commands run in this environment. */
    public void activate() {
        // Packages' activation scripts can fail under 'set -e' or 'set -u'.
        shell.useActivation("gpufleet_flags=${-//[^eu]/}; set +eu\n. " + Bash.quote(folder + "/activate")
                + " >&2 || exit\n[ -z \"$gpufleet_flags\" ] || set \"-$gpufleet_flags\"\n");
    }

    /** Activates the environment for a job that builds nothing, and ends that job if there is none. */
    public void activateAsMade() throws JobAbortedException {
        if (!isMade()) {
            throw new JobAbortedException(JobStatus.NOT_BUILT, "the environment has not been made; run build-remote");
        }
        activate();
    }

    public boolean isMade() {
        return Files.exists(folder.resolve("made"));
    }

    /**
     * Records the environment's contents after the build, so that packages which the steps added do not count as a
     * change.
     */
    public void noteContents() throws IOException {
        shell.inspect("", script("note"), line -> {});
    }

    /** The script that replaces {@link Environment#INSTALL_COMMAND}. */
    public String installCommand() throws IOException {
        return script("install");
    }

    /** Ends the job if the install failed because a package was unavailable, which is not the commit's fault. */
    public void checkInstall(RecipeShell.Finished ran) throws IOException {
        JournalEvent.Log log = ran.log(true);
        if (ran.exit().status() == UNAVAILABLE && log != null) {
            throw failure(
                    log.tail()
                            .lines()
                            .filter(line -> line.startsWith(SAYS))
                            .reduce(SAYS + "the project could not be installed", (earlier, later) -> later)
                            .substring(SAYS.length()),
                    ran);
        }
    }

    /** Runs one command of the tool's script. Returns false if that says that the environment has to be made. */
    private boolean run(String command, String title) throws IOException {
        journal.enter(JournalEvent.Phase.BUILD, "environment");
        RecipeShell.Task task = new RecipeShell.Task(
                        script(command), spec.dir(), Duration.ofMillis(spec.timeoutMillis()))
                .withNetwork(spec.network());
        AtomicReference<String> said = new AtomicReference<>("");
        RecipeShell.Finished ran;
        try (TempDirectory tmp = shell.newTempDir()) {
            ran = shell.run(title, task, tmp, line -> {
                if (line.startsWith(SAYS)) {
                    said.set(line.substring(SAYS.length()));
                }
            });
        }
        String why = Objects.requireNonNull(said.get());
        if (ran.exit().status() == OUTDATED && command.equals("check")) {
            if (!why.isEmpty()) {
                journal.notice("the environment is made again, since " + why);
            }
            return false;
        } else if (!ran.exit().ok()) {
            throw failure(
                    why.isEmpty() ? "could not " + title + ": " + ran.exit().describe() : why, ran);
        }
        return true;
    }

    private JobAbortedException failure(String why, RecipeShell.Finished ran) throws IOException {
        String hint = shell.isUntrusted() && !spec.network()
                ? "\nAn untrusted commit has no network, unless the recipe says 'build-network = true'"
                : "";
        return new JobAbortedException(JobStatus.SETUP_FAILED, why + hint, ran.log(true));
    }

    private String script(String command) throws IOException {
        String platform =
                System.getProperty("os.name") + " " + System.getProperty("os.arch") + " " + shell.imageDigest();
        return "folder=" + Bash.quote(folder.toString())
                + " program=" + spec.tool().program()
                + " found=" + Bash.quote(Objects.toString(tool, ""))
                + " platform=" + Bash.quote(platform)
                + " clean=" + (clean ? "yes" : "")
                + " outdated=" + OUTDATED + " unavailable=" + UNAVAILABLE
                + "\npackages=(" + Bash.join(spec.packages()) + ")\n"
                + "eval " + Bash.quote("options=(" + spec.options() + "\n)") + " || exit\n"
                + (shell.isUntrusted() ? OWN_CACHES : "")
                + resource("environment.sh") + resource(spec.tool() + ".sh") + "command_" + command;
    }

    private static String resource(String name) throws IOException {
        return ResourceText.read(ProjectEnvironment.class, name);
    }
}
