package gpufleet.agent.host;

import gpufleet.agent.protocol.Exit;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/** Runs a job's commands, each in a session of its own, and sees that none outlives its limit or the job. */
public final class Processes {
    private static final long POLL_MILLIS = 100;

    /** Looking for leftovers takes milliseconds, so after quicker commands it waits until the job ends. */
    private static final Duration WORTH_A_SWEEP = Duration.ofMillis(250);

    private static final List<String> OWN_GROUP = ownGroup();

    private final String jobMark;
    private final AtomicInteger started = new AtomicInteger();
    private final ExecutorService pumps = Executors.newCachedThreadPool();
    private volatile boolean stopped;

    /** @param job a name that no other job on this machine has */
    public Processes(String job) {
        this.jobMark = job + "/";
    }

    /**
     * Runs the command to its end, with no input.
     *
     * @param err null to merge it into {@code out}
     * @throws Stopped if the job is stopped before or meanwhile
     */
    public Exit run(Command command, OutputStream out, @Nullable OutputStream err) throws IOException {
        checkNotStopped();
        String mark = jobMark + started.incrementAndGet() + "/";
        long start = System.nanoTime();
        Process process =
                builder(command, mark).redirectErrorStream(err == null).start();
        List<Future<?>> output = new ArrayList<>(List.of(pump(process.getInputStream(), out)));
        if (err != null) {
            output.add(pump(process.getErrorStream(), err));
        }
        boolean ended = await(process, command);
        Duration took = Duration.ofNanos(System.nanoTime() - start);
        if (!ended || took.compareTo(WORTH_A_SWEEP) > 0 || !drained(output, POLL_MILLIS)) {
            ProcessTree.end(process.toHandle(), mark);
        }
        // A child that escaped with the pipe must not hold up the job.
        drained(output, TimeUnit.SECONDS.toMillis(5));
        checkNotStopped();
        return new Exit(ended ? process.exitValue() : -1, !ended, took);
    }

    /** Makes every running and later command end with {@link Stopped}. */
    public void stop() {
        stopped = true;
    }

    public void checkNotStopped() {
        if (stopped) {
            throw new Stopped();
        }
    }

    /** Ends whatever the named job's commands left running. */
    public static void endLeftoversOf(String job) {
        ProcessTree.end(null, job + "/");
    }

    private static ProcessBuilder builder(Command command, String mark) {
        List<String> words = new ArrayList<>(OWN_GROUP);
        words.addAll(List.of("bash", "--norc", "-c", command.script()));
        ProcessBuilder builder =
                new ProcessBuilder(words).directory(command.dir().toFile()).redirectInput(new File("/dev/null"));
        Map<String, String> env = builder.environment();
        // The launcher gave the agent a UTF-8 locale; commands get the login's.
        String locale = env.remove("GPUFLEET_LOGIN_LC_ALL");
        if (locale != null) {
            env.compute("LC_ALL", (name, ours) -> locale.isEmpty() ? null : locale);
        }
        env.putAll(command.env());
        env.put(ProcessTree.MARK, mark);
        return builder;
    }

    private boolean await(Process process, Command command) {
        long deadline = System.nanoTime() + command.limit().toNanos();
        long progress = 0;
        try {
            while (!stopped && deadline - System.nanoTime() > 0) {
                long slice = Math.min(deadline - System.nanoTime(), TimeUnit.MILLISECONDS.toNanos(POLL_MILLIS));
                if (process.waitFor(slice, TimeUnit.NANOSECONDS)) {
                    return true;
                }
                long now = command.progress().getAsLong();
                deadline = now == progress
                        ? deadline
                        : System.nanoTime() + command.limit().toNanos();
                progress = now;
            }
        } catch (InterruptedException e) {
            stop();
        }
        return !process.isAlive();
    }

    private Future<?> pump(InputStream from, OutputStream to) {
        return pumps.submit(() -> {
            try (from) {
                return from.transferTo(to);
            }
        });
    }

    private boolean drained(List<Future<?>> output, long millis) throws IOException {
        try {
            for (Future<?> stream : output) {
                stream.get(millis, TimeUnit.MILLISECONDS);
            }
            return true;
        } catch (ExecutionException e) {
            throw new IOException("cannot keep a command's output: " + e.getCause(), e);
        } catch (TimeoutException e) {
            return false;
        } catch (InterruptedException e) {
            stop();
            return false;
        }
    }

    /** macOS has no setsid, but it has perl. */
    private static List<String> ownGroup() {
        return onPath("setsid")
                ? List.of("setsid")
                : onPath("perl") ? List.of("perl", "-e", "setpgrp; exec @ARGV") : List.of();
    }

    private static boolean onPath(String program) {
        return Arrays.stream(System.getenv().getOrDefault("PATH", "").split(":"))
                .anyMatch(dir -> Files.isExecutable(Path.of(dir, program)));
    }
}
