package gpufleet.agent.job;

import gpufleet.agent.host.CappedLog;
import gpufleet.agent.host.Host;
import gpufleet.agent.host.ProcessMeter;
import gpufleet.agent.host.ProcessSupervisor;
import gpufleet.agent.host.SecretMasker;
import gpufleet.agent.host.ShellCommand;
import gpufleet.agent.host.StallObserver;
import gpufleet.agent.host.Tee;
import gpufleet.agent.host.TempDirectory;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.JobStatus;
import gpufleet.agent.protocol.JournalEvent.Log;
import gpufleet.agent.util.AnsiEscapes;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.LineSplitter;
import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.function.LongSupplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Runs the recipe's commands: after the set-up, in their folder, with a private TMPDIR and a log. */
public final class RecipeShell implements Closeable {
    private static final int LOG_END_BYTES = 2 << 20;
    private static final int MAX_LINE_BYTES = 1 << 16;
    private static final Duration SETUP_LIMIT = Duration.ofMinutes(10);

    private final Job job;
    private final Path folder;
    private final Path checkout;
    private final ProcessSupervisor processes;
    private final TempDirectory tempDir;
    private final String setup;
    private final SecretMasker masker;
    private final AtomicInteger logs;
    private final LogIndex index;
    private final AtomicInteger tempDirs = new AtomicInteger();

    /**
     * @param env the set-up sees these, and may change them
     * @param afterSetup lines of bash that follow the set-up, so that it cannot undo them
     */
    public record Task(
            String command,
            String dir,
            Map<String, String> env,
            String afterSetup,
            Duration limit,
            LongSupplier progress,
            ProcessMeter meter,
            StallObserver observer) {
        public Task(
                String command,
                String dir,
                Map<String, String> env,
                String afterSetup,
                Duration limit,
                LongSupplier progress,
                ProcessMeter meter) {
            this(command, dir, env, afterSetup, limit, progress, meter, StallObserver.NONE);
        }

        public Task(String command, String dir, Duration limit) {
            this(command, dir, Map.of(), "", limit, () -> 0, new ProcessMeter());
        }
    }

    /** A command that has ended. */
    public record Finished(ExitStatus exit, int number, CappedLog output) {
        public @Nullable Log log(boolean withTail) throws IOException {
            return output.isEmpty() ? null : new Log(number, withTail ? output.tail() : "");
        }

        /** For a test whose own output is known apart from the process's. */
        public Log logWithTail(String tail) throws IOException {
            output.createIfEmpty();
            return new Log(number, tail);
        }
    }

    public RecipeShell(
            Job job,
            Path folder,
            Path checkout,
            ProcessSupervisor processes,
            TempDirectory tempDir,
            SecretMasker masker) {
        this.masker = masker;
        this.job = job;
        this.folder = folder;
        this.checkout = checkout;
        this.processes = processes;
        this.tempDir = tempDir;
        this.index = new LogIndex(folder);
        this.logs = new AtomicInteger(job.firstLog());
        String users = Bash.prelude(job.machine().setup(), " || exit")
                + Bash.prelude(job.recipe().setup(), " || exit");
        // No set-up can widen what Slurm has granted.
        this.setup = users.isEmpty() || Host.GRANT == null ? users : users + "export " + Bash.quote(Host.GRANT) + "\n";
    }

    /** The set-up may read a secret from a file, so its value is asked for, in a command that has no log. */
    public void collectSecrets() throws IOException {
        List<String> names = job.machine().secrets();
        if (!names.isEmpty()) {
            String print = "printf '%s\\n'"
                    + names.stream().map(name -> " \"${" + name + "-}\"").collect(Collectors.joining());
            String script = print + "; trap " + Bash.quote(print) + " EXIT\n" + setup;
            try (OutputStream out = new LineSplitter(MAX_LINE_BYTES, masker::add)) {
                processes.run(
                        new ShellCommand(
                                script,
                                checkout,
                                Map.of("GPUFLEET_SERVER", job.machine().name()),
                                SETUP_LIMIT,
                                () -> 0,
                                new ProcessMeter()),
                        out,
                        OutputStream.nullOutputStream());
            }
        }
    }

    /** A set-up that fails, or leaves the shell with status 0, would otherwise be blamed on the tests or pass them. */
    public void checkSetup() throws IOException {
        if (setup.isEmpty()) {
            return;
        }
        List<String> output = new ArrayList<>();
        Finished ran = capture(new Task(saveSetupScript() + "echo reached", ".", SETUP_LIMIT), output::add);
        if (!ran.exit().ok() || !output.contains("reached")) {
            String how = ran.exit().ok() ? "it left the shell" : ran.exit().describe();
            throw new JobAbortedException(
                    JobStatus.SETUP_FAILED, "SETUP or the recipe's setup failed: " + how, ran.log(true));
        }
    }

    /** Lines of bash that keep the variables and functions that the set-up left, for {@link #query}. */
    private String saveSetupScript() {
        return setup.isEmpty() ? "" : "{ export -p | grep -v GPUFLEET_MARK=; declare -f; } > " + savedSetup() + "\n";
    }

    /** Runs a query of our own that is made often, so without a log and without running the set-up again. */
    public ExitStatus query(String query, Duration limit, Consumer<String> reader) throws IOException {
        String script = (setup.isEmpty() ? "" : ". " + savedSetup() + " 2>/dev/null\n") + query;
        try (OutputStream out = new Tee(OutputStream.nullOutputStream(), new LineSplitter(MAX_LINE_BYTES, reader))) {
            return processes.run(
                    new ShellCommand(script, checkout, Map.of(), limit, () -> 0, new ProcessMeter()), out, null);
        }
    }

    /** Runs a script of our own round the set-up. It has no log, since it may print secrets. */
    public ExitStatus inspect(String beforeSetup, String afterSetup, Consumer<String> reader) throws IOException {
        try (OutputStream out = new LineSplitter(MAX_LINE_BYTES, reader)) {
            return processes.run(
                    new ShellCommand(
                            beforeSetup + setup + afterSetup,
                            checkout,
                            Map.of("GPUFLEET_SERVER", job.machine().name(), "GPUFLEET_CHECKOUT", checkout.toString()),
                            SETUP_LIMIT,
                            () -> 0,
                            new ProcessMeter()),
                    out,
                    OutputStream.nullOutputStream());
        }
    }

    private String savedSetup() {
        return Bash.quote(tempDir.path().resolve("setup").toString());
    }

    public void checkNotStopped() {
        processes.checkNotStopped();
    }

    /** A folder for one command's TMPDIR. */
    public TempDirectory newTempDir() throws IOException {
        return tempDir.child(Integer.toString(tempDirs.incrementAndGet()));
    }

    /** Copies a file to where the controller fetches logs, and returns its number. */
    public int saveFile(Path file) throws IOException {
        int number = logs.incrementAndGet();
        try (OutputStream copy = Files.newOutputStream(folder.resolve(JobFiles.log(number)));
                OutputStream masked = masker.filter(copy, false)) {
            Files.copy(file, masked);
        }
        return number;
    }

    /** Adds the file, if there is one, to the log of a command that has ended. */
    public void appendToLog(Finished command, Path file) throws IOException {
        if (Files.exists(file)) {
            try (OutputStream log = command.output().appendix();
                    OutputStream masked = masker.filter(log, false)) {
                Files.copy(file, masked);
            }
        }
    }

    public void appendToLog(Finished command, String text) throws IOException {
        try (OutputStream log = command.output().appendix();
                OutputStream masked = masker.filter(log, true)) {
            masked.write(text.getBytes(StandardCharsets.UTF_8));
        }
    }

    /**
     * Logs both streams, and hands their lines to the reader.
     *
     * @param title for those who follow the log live
     */
    public Finished run(String title, Task task, TempDirectory tmp, Consumer<String> reader) throws IOException {
        int number = logs.incrementAndGet();
        index.started(number, masker.maskField("name", title));
        Finished ran = execute(number, task, tmp, reader, true);
        index.ended(number);
        return ran;
    }

    /** All of the task as a script that another process can run. */
    public String standalone(Task task, TempDirectory tmp) {
        StringBuilder exports = new StringBuilder();
        env(task, tmp).forEach((name, value) -> exports.append("export " + Bash.quote(name + "=" + value) + "\n"));
        return exports + "cd " + Bash.quote(checkout.toString()) + " || exit\n" + script(task);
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
        return execute(logs.incrementAndGet(), task, tmp, reader, false);
    }

    public Finished capture(Task task, Consumer<String> reader) throws IOException {
        try (TempDirectory tmp = newTempDir()) {
            return capture(task, tmp, reader);
        }
    }

    private Finished execute(int number, Task task, TempDirectory tmp, Consumer<String> reader, boolean merged)
            throws IOException {
        CappedLog log = new CappedLog(folder.resolve(JobFiles.log(number)), LOG_END_BYTES);
        Finished ran;
        try (log;
                OutputStream err = masker.filter(log, true);
                OutputStream out = new Tee(
                        masker.filter(log, true),
                        new LineSplitter(MAX_LINE_BYTES, line -> reader.accept(AnsiEscapes.strip(line))))) {
            ShellCommand command = new ShellCommand(
                    script(task),
                    checkout,
                    env(task, tmp),
                    task.limit(),
                    task.progress(),
                    task.meter(),
                    task.observer());
            ran = new Finished(processes.run(command, out, merged ? null : err), number, log);
        }
        if (!ran.exit().ok()) {
            DiskFullDetector.check(log.isEmpty() ? "" : log.tail(), checkout, tmp.path(), folder);
        }
        return ran;
    }

    private Map<String, String> env(Task task, TempDirectory tmp) {
        Map<String, String> env = new HashMap<>(task.env());
        env.put("GPUFLEET_SERVER", job.machine().name());
        env.put("GPUFLEET_CHECKOUT", checkout.toString());
        env.put("TMPDIR", tmp.path().toString());
        return env;
    }

    private String script(Task task) {
        String dir = checkout.resolve(task.dir()).normalize().toString();
        return setup + task.afterSetup() + "cd " + Bash.quote(dir) + " || exit\n" + task.command();
    }
}
