package gpufleet.agent.job;

import gpufleet.agent.host.CappedLog;
import gpufleet.agent.host.OrphanReaper;
import gpufleet.agent.host.ProcessMeter;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.host.SecretMasker;
import gpufleet.agent.host.ShellCommand;
import gpufleet.agent.host.StallObserver;
import gpufleet.agent.host.Tee;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JournalEvent.Log;
import gpufleet.agent.protocol.Recipe;
import gpufleet.agent.sandbox.Sandbox;
import gpufleet.agent.sandbox.UntrustedFolders;
import gpufleet.agent.util.AnsiEscapes;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ConfinedFiles;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.LineSplitter;
import gpufleet.agent.util.PaddedPaths;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Runs the recipe's commands: after the set-up, in their folder, with a private TMPDIR and a log. */
public final class RecipeShell implements Closeable {

    private static final int MAX_LINE_BYTES = 1 << 16;
    static final Duration SETUP_LIMIT = Duration.ofMinutes(10);

    private final Job job;
    private final Path folder;
    private final Path checkout;
    private final ProcessSupervisor processes;
    private final TempDirectory tempDir;
    private final Path main;
    private final CommandScripts scripts;
    private final SecretMasker masker;
    private final JobLogs logs;
    private final LogIndex index;
    private final AtomicInteger tempDirs = new AtomicInteger();

    /**
     * The folder in which a command starts. For an untrusted commit it is not the checkout, since the first lines run
     * outside the sandbox.
     */
    private final Path start;

    /**
     * @param env the set-up sees these, and may change them
     * @param afterSetup lines of bash that follow the set-up, so that it cannot undo them
     * @param network whether it has the network even in a sandbox
     */
    public record Task(
            String command,
            String dir,
            Map<String, String> env,
            String afterSetup,
            Duration limit,
            LongSupplier progress,
            ProcessMeter meter,
            StallObserver observer,
            boolean network) {
        public Task(String command, String dir, Map<String, String> env, String afterSetup, Duration limit) {
            this(command, dir, env, afterSetup, limit, () -> 0, new ProcessMeter(), StallObserver.NONE, false);
        }

        public Task(String command, String dir, Duration limit) {
            this(command, dir, Map.of(), "", limit);
        }

        public Task withNetwork(boolean allowed) {
            return new Task(command, dir, env, afterSetup, limit, progress, meter, observer, allowed);
        }
    }

    /** A command that has ended. */
    public record Finished(ExitStatus exit, int number, CappedLog output) {
        public @Nullable Log log(boolean withTail) throws IOException {
            return output.isEmpty() ? null : new Log(number, withTail ? PaddedPaths.shorten(output.tail()) : "");
        }

        /** A reference to the process's log with another tail, for a test whose own output is known. */
        public Log logWithTail(String tail) throws IOException {
            output.createIfEmpty();
            return new Log(number, tail);
        }
    }

    public RecipeShell(
            Job job,
            Path folder,
            Path checkout,
            Path main,
            ProcessSupervisor processes,
            TempDirectory tempDir,
            SecretMasker masker) {
        this.main = job.machine().isUntrusted() ? UntrustedFolders.trustedCheckout(main) : main;
        this.masker = masker;
        this.job = job;
        this.folder = folder;
        this.checkout = checkout;
        this.processes = processes;
        this.tempDir = tempDir;
        this.index = new LogIndex(folder);
        this.logs = new JobLogs(folder, job.firstLog(), masker);
        this.scripts = new CommandScripts(job, checkout, tempDir.path());
        this.start = isUntrusted() ? Path.of("/") : checkout;
    }

    /** Makes the recipe's later commands run in this container. */
    public void useContainer(Container opened) {
        scripts.use(opened);
    }

    public void useSandbox(Sandbox opened) {
        scripts.use(opened);
    }

    /** Makes later commands run these lines of bash after the set-up. */
    public void useActivation(String lines) {
        scripts.useActivation(lines);
    }

    public boolean isUntrusted() {
        return job.machine().isUntrusted();
    }

    /** Whether commands run in a container or a sandbox. */
    public boolean isIsolated() {
        return scripts.isIsolated();
    }

    public boolean renumbersGpus() {
        return scripts.renumbersGpus();
    }

    /** Empty unless commands run in a container. */
    public String imageDigest() {
        return scripts.imageDigest();
    }

    /** Runs a frequent query of our own, such as nvidia-smi, without a log and with the saved result of the set-up. */
    public ExitStatus query(String query, Duration limit, Consumer<String> reader) throws IOException {
        String script = (scripts.hasSetupOnServer() ? ". " + savedSetup() + " 2>/dev/null\n" : "") + query;
        try (OutputStream out = new Tee(OutputStream.nullOutputStream(), new LineSplitter(MAX_LINE_BYTES, reader))) {
            return processes.run(
                    new ShellCommand(script, start, Map.of(), limit, () -> 0, new ProcessMeter()), out, null);
        }
    }

    /** Runs scripts of our own before and after the set-up. There is no log, since they may print secrets. */
    public ExitStatus inspect(String beforeSetup, String afterSetup, Consumer<String> reader) throws IOException {
        return inspect(beforeSetup, afterSetup, SETUP_LIMIT, reader, false);
    }

    /** Like {@link #inspect}, but outside any container or sandbox. */
    public ExitStatus inspectOnServer(String beforeSetup, String afterSetup, Duration limit, Consumer<String> reader)
            throws IOException {
        return inspect(beforeSetup, afterSetup, limit, reader, true);
    }

    private ExitStatus inspect(
            String beforeSetup, String afterSetup, Duration limit, Consumer<String> reader, boolean onServer)
            throws IOException {
        Map<String, String> env = commonEnv();
        try (TempDirectory tmp = newTempDir();
                OutputStream out = new LineSplitter(MAX_LINE_BYTES, reader)) {
            CommandScripts.Command command =
                    new CommandScripts.Command(beforeSetup, afterSetup, env, tmp.path(), false);
            String script = onServer ? scripts.onServer(command) : scripts.of(command);
            return processes.run(
                    new ShellCommand(script, start, env, limit, () -> 0, new ProcessMeter()),
                    out,
                    OutputStream.nullOutputStream());
        }
    }

    boolean hasSetupOnServer() {
        return scripts.hasSetupOnServer();
    }

    public JobLogs logs() {
        return logs;
    }

    /** The quoted path of the file in which {@link SetupChecks} saves the set-up's variables and functions. */
    String savedSetup() {
        return Bash.quote(tempDir.path().resolve("setup").toString());
    }

    public void checkNotStopped() {
        processes.checkNotStopped();
    }

    public void createIfKilled(Path file) throws IOException {
        OrphanReaper.createIfKilled(tempDir, file);
    }

    /** A folder for one command's TMPDIR. */
    public TempDirectory newTempDir() throws IOException {
        return tempDir.child((isUntrusted() ? ConfinedFiles.PARENT + "/" : "") + tempDirs.incrementAndGet());
    }

    /**
     * Logs both streams, and hands their lines to the reader.
     *
     * @param title for those who follow the log live
     */
    public Finished run(String title, Task task, TempDirectory tmp, Consumer<String> reader) throws IOException {
        return run(logs.nextNumber(), title, task, tmp, reader);
    }

    public Finished run(int number, String title, Task task, TempDirectory tmp, Consumer<String> reader)
            throws IOException {
        index.started(number, masker.maskField("name", title));
        Finished ran = execute(number, scripts.of(command(task, tmp)), task, tmp, reader, true);
        index.ended(number);
        return ran;
    }

    /** The task with its set-up and variables, as a script that another process can run. */
    public String standalone(Task task, TempDirectory tmp) throws IOException {
        return Bash.exports(env(task, tmp)) + "cd " + Bash.quote(start.toString()) + " || exit\n"
                + scripts.of(command(task, tmp));
    }

    /** REMOTE_PATH, which differs from {@link #checkout} if that is an extra one. */
    public Path mainCheckout() {
        return main;
    }

    public Path checkout() {
        return checkout;
    }

    @Override
    public void close() throws IOException {
        index.close();
    }

    /** Logs both streams, and hands only standard output to the reader. */
    public Finished capture(Task task, TempDirectory tmp, Consumer<String> reader) throws IOException {
        return execute(logs.nextNumber(), scripts.of(command(task, tmp)), task, tmp, reader, false);
    }

    public Finished capture(Task task, Consumer<String> reader) throws IOException {
        try (TempDirectory tmp = newTempDir()) {
            return capture(task, tmp, reader);
        }
    }

    /** Like {@link #capture}, but outside any container or sandbox, and so never in an untrusted checkout. */
    public Finished captureOnServer(Task task, Consumer<String> reader) throws IOException {
        try (TempDirectory tmp = newTempDir()) {
            String script = task.afterSetup() + changeTo(start) + task.command();
            CommandScripts.Command command = new CommandScripts.Command("", script, env(task, tmp), tmp.path(), false);
            return execute(logs.nextNumber(), scripts.onServer(command), task, tmp, reader, false);
        }
    }

    private Finished execute(
            int number, String script, Task task, TempDirectory tmp, Consumer<String> reader, boolean merged)
            throws IOException {
        CappedLog log = logs.open(number);
        Finished ran;
        try (log;
                OutputStream err = masker.filter(log, true);
                OutputStream out = new Tee(
                        masker.filter(log, true),
                        new LineSplitter(MAX_LINE_BYTES, line -> reader.accept(AnsiEscapes.strip(line))))) {
            ShellCommand command = new ShellCommand(
                    script, start, env(task, tmp), task.limit(), task.progress(), task.meter(), task.observer());
            ran = new Finished(processes.run(command, out, merged ? null : err), number, log);
        }
        if (!ran.exit().ok()) {
            DiskFullDetector.check(log.isEmpty() ? "" : log.tail(), checkout, tmp.path(), folder);
        }
        return ran;
    }

    private Map<String, String> commonEnv() {
        Map<String, String> env = new HashMap<>();
        Recipe.Variant variant = job.recipe().variant();
        if (variant != null) {
            env.putAll(variant.env());
            env.put("GPUFLEET_VARIANT", variant.name());
        }
        env.put("GPUFLEET_SERVER", job.machine().name());
        env.put("GPUFLEET_CHECKOUT", checkout.toString());
        env.put("GPUFLEET_MAIN_CHECKOUT", main.toString());
        return env;
    }

    private Map<String, String> env(Task task, TempDirectory tmp) {
        Map<String, String> env = new HashMap<>(task.env());
        env.putAll(commonEnv());
        env.put("TMPDIR", tmp.path().toString());
        return env;
    }

    private CommandScripts.Command command(Task task, TempDirectory tmp) {
        String script =
                task.afterSetup() + changeTo(checkout.resolve(task.dir()).normalize()) + task.command();
        return new CommandScripts.Command("", script, env(task, tmp), tmp.path(), task.network());
    }

    private static String changeTo(Path dir) {
        return "cd " + Bash.quote(dir.toString()) + " || exit\n";
    }
}
