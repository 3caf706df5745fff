package gpufleet.agent.work;

import gpufleet.agent.host.CappedLog;
import gpufleet.agent.host.Command;
import gpufleet.agent.host.Host;
import gpufleet.agent.host.Mask;
import gpufleet.agent.host.Meter;
import gpufleet.agent.host.Processes;
import gpufleet.agent.host.Scratch;
import gpufleet.agent.host.Tee;
import gpufleet.agent.protocol.Bash;
import gpufleet.agent.protocol.Escapes;
import gpufleet.agent.protocol.Event.Log;
import gpufleet.agent.protocol.Exit;
import gpufleet.agent.protocol.Job;
import gpufleet.agent.protocol.JobFiles;
import gpufleet.agent.protocol.Lines;
import gpufleet.agent.protocol.Status;
import java.io.IOException;
import java.io.OutputStream;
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
final class Shell {
    private static final int LOG_END_BYTES = 2 << 20;
    private static final int LONGEST_LINE = 1 << 16;
    private static final Duration SETUP_LIMIT = Duration.ofMinutes(10);

    private final Job job;
    private final Path folder;
    private final Path checkout;
    private final Processes processes;
    private final Scratch scratch;
    private final String setup;
    private final Mask secrets;
    private final AtomicInteger logs;
    private final AtomicInteger scratches = new AtomicInteger();

    /**
     * @param env the set-up sees these, and may change them
     * @param mask lines of bash that follow the set-up, so that it cannot undo them
     */
    record Task(
            String command,
            String dir,
            Map<String, String> env,
            String mask,
            Duration limit,
            LongSupplier progress,
            Meter meter) {
        Task(String command, String dir, Duration limit) {
            this(command, dir, Map.of(), "", limit, () -> 0, new Meter());
        }
    }

    /** A command that has ended. */
    record Ran(Exit exit, int number, CappedLog output) {
        @Nullable
        Log log(boolean withTail) throws IOException {
            return output.isEmpty() ? null : new Log(number, withTail ? output.tail() : "");
        }

        /** For a test whose own output is known apart from the process's. */
        Log logEnding(String tail) throws IOException {
            output.createIfEmpty();
            return new Log(number, tail);
        }
    }

    Shell(Job job, Path folder, Path checkout, Processes processes, Scratch scratch, Mask secrets) {
        this.secrets = secrets;
        this.job = job;
        this.folder = folder;
        this.checkout = checkout;
        this.processes = processes;
        this.scratch = scratch;
        this.logs = new AtomicInteger(job.firstLog());
        String users = Bash.prelude(job.machine().setup(), " || exit")
                + Bash.prelude(job.recipe().setup(), " || exit");
        // No set-up can widen what Slurm has granted.
        this.setup = users.isEmpty() || Host.GRANT == null ? users : users + "export " + Bash.quote(Host.GRANT) + "\n";
    }

    /** The set-up may read a secret from a file, so its value is asked for, in a command that has no log. */
    void learnSecrets() throws IOException {
        List<String> names = job.machine().secrets();
        if (!names.isEmpty()) {
            String print = "printf '%s\\n'"
                    + names.stream().map(name -> " \"${" + name + "-}\"").collect(Collectors.joining());
            String script = print + "; trap " + Bash.quote(print) + " EXIT\n" + setup;
            try (OutputStream out = new Lines(LONGEST_LINE, secrets::add)) {
                processes.run(
                        new Command(
                                script,
                                checkout,
                                Map.of("GPUFLEET_SERVER", job.machine().name()),
                                SETUP_LIMIT,
                                () -> 0,
                                new Meter()),
                        out,
                        OutputStream.nullOutputStream());
            }
        }
    }

    /** A set-up that fails, or leaves the shell with status 0, would otherwise be blamed on the tests or pass them. */
    void checkSetup() throws IOException {
        if (setup.isEmpty()) {
            return;
        }
        List<String> said = new ArrayList<>();
        Ran ran = capture(new Task("echo reached", ".", SETUP_LIMIT), said::add);
        if (!ran.exit().ok() || !said.contains("reached")) {
            String how = ran.exit().ok() ? "it left the shell" : ran.exit().describe();
            throw new CannotGoOn(Status.SETUP_FAILED, "SETUP or the recipe's setup failed: " + how, ran.log(true));
        }
    }

    /** Lines of bash that keep the variables and functions that the set-up left, for {@link #ask}. */
    String rememberSetup() {
        return setup.isEmpty() ? "" : "{ export -p | grep -v GPUFLEET_MARK=; declare -f; } > " + remembered() + "\n";
    }

    /** Runs a query of our own that is made often, so without a log and without running the set-up again. */
    Exit ask(String query, Duration limit, Consumer<String> reader) throws IOException {
        String script = (setup.isEmpty() ? "" : ". " + remembered() + " 2>/dev/null\n") + query;
        try (OutputStream out = new Tee(OutputStream.nullOutputStream(), new Lines(LONGEST_LINE, reader))) {
            return processes.run(new Command(script, checkout, Map.of(), limit, () -> 0, new Meter()), out, null);
        }
    }

    private String remembered() {
        return Bash.quote(scratch.path().resolve("setup").toString());
    }

    /** A folder for one command's TMPDIR. */
    Scratch scratch() throws IOException {
        return scratch.child(Integer.toString(scratches.incrementAndGet()));
    }

    /** Copies a file to where the controller fetches logs, and returns its number. */
    int keep(Path file) throws IOException {
        int number = logs.incrementAndGet();
        try (OutputStream copy = Files.newOutputStream(folder.resolve(JobFiles.log(number)));
                OutputStream masked = secrets.filter(copy, false)) {
            Files.copy(file, masked);
        }
        return number;
    }

    /** Logs both streams, and hands their lines to the reader. */
    Ran run(Task task, Scratch tmp, Consumer<String> reader) throws IOException {
        return execute(task, tmp, reader, true);
    }

    /** Logs both streams, and hands only standard output to the reader. */
    Ran capture(Task task, Scratch tmp, Consumer<String> reader) throws IOException {
        return execute(task, tmp, reader, false);
    }

    Ran capture(Task task, Consumer<String> reader) throws IOException {
        try (Scratch tmp = scratch()) {
            return capture(task, tmp, reader);
        }
    }

    private Ran execute(Task task, Scratch tmp, Consumer<String> reader, boolean merged) throws IOException {
        int number = logs.incrementAndGet();
        CappedLog log = new CappedLog(folder.resolve(JobFiles.log(number)), LOG_END_BYTES);
        Ran ran;
        try (log;
                OutputStream err = secrets.filter(log, true);
                OutputStream out = new Tee(
                        secrets.filter(log, true),
                        new Lines(LONGEST_LINE, line -> reader.accept(Escapes.strip(line))))) {
            Map<String, String> env = new HashMap<>(task.env());
            env.put("GPUFLEET_SERVER", job.machine().name());
            env.put("TMPDIR", tmp.path().toString());
            Command command = new Command(script(task), checkout, env, task.limit(), task.progress(), task.meter());
            ran = new Ran(processes.run(command, out, merged ? null : err), number, log);
        }
        if (!ran.exit().ok()) {
            Disks.check(log.isEmpty() ? "" : log.tail(), checkout, tmp.path(), folder);
        }
        return ran;
    }

    private String script(Task task) {
        String dir = checkout.resolve(task.dir()).normalize().toString();
        return setup + task.mask() + "cd " + Bash.quote(dir) + " || exit\n" + task.command();
    }
}
