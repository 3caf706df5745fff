package gpufleet.agent.evidence;

import gpufleet.agent.host.StallObserver.Member;
import gpufleet.agent.job.RecipeShell;
import gpufleet.agent.sandbox.SandboxLauncher;
import gpufleet.agent.util.Bash;
import gpufleet.agent.util.ExitStatus;
import gpufleet.agent.util.ResourceText;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Gets the stacks of a command's processes just before they are ended, in a bounded time. */
final class StackCollector {
    private static final int MAX_PROCESSES = 32;
    private static final Duration ATTACH_LIMIT = Duration.ofSeconds(15);
    private static final Duration SIGNAL_LIMIT = Duration.ofSeconds(10);
    private static final Duration TIME_TO_PRINT = Duration.ofMillis(50);

    /** Launchers are skipped, since their stacks show only that they wait for a child. */
    private static final Pattern LAUNCHER =
            Pattern.compile("(ba|da|z)?sh|bwrap|env|setsid|timeout|sleep|g?make|ctest|mpirun|orterun|srun|");

    private static final Pattern PYTHON = Pattern.compile("(?i)(python|pypy)[\\d.]*\\w?");

    private final RecipeShell shell;
    private final Supplier<List<String>> printed;

    /** @param printed gives what the command has printed since the last call, which is where a signal's dump goes */
    StackCollector(RecipeShell shell, Supplier<List<String>> printed) {
        this.shell = shell;
        this.printed = printed;
    }

    /** The stack lines of each process: Python's, Julia's or the JVM's first, and then the native ones. */
    Map<Member, List<String>> collect(List<Member> all) throws IOException {
        Map<Member, List<String>> stacks = new LinkedHashMap<>();
        all.stream()
                .filter(member -> !LAUNCHER.matcher(member.name()).matches() && !isSandboxLauncher(member))
                .limit(MAX_PROCESSES)
                .forEach(member -> stacks.put(member, new ArrayList<>()));
        // No debugger for untrusted code: it would run outside the sandbox, and load files that the process chooses.
        if (!stacks.isEmpty() && !shell.isUntrusted()) {
            attach(stacks);
        }
        signal(stacks);
        return stacks;
    }

    private static boolean isSandboxLauncher(Member member) {
        return ProcessHandle.of(member.pid())
                .flatMap(process -> process.info().commandLine())
                .orElse("")
                .contains(SandboxLauncher.FOLDER);
    }

    private void attach(Map<Member, List<String>> stacks) throws IOException {
        Map<String, List<String>> byPid = new HashMap<>();
        StringBuilder script = new StringBuilder();
        script.append(ResourceText.read(StackCollector.class, "attach.sh"));
        stacks.forEach((member, lines) -> {
            byPid.put(Long.toString(member.pid()), lines);
            script.append("attach " + member.pid() + " " + Bash.quote(member.program()) + " &\n");
        });
        ExitStatus exit = shell.query(script + "wait", ATTACH_LIMIT, line -> {
            String[] words = line.split(" ", 2);
            byPid.getOrDefault(words[0], new ArrayList<>()).add(words[words.length - 1]);
        });
        if (exit.timedOut()) {
            stacks.values().stream()
                    .filter(List::isEmpty)
                    .forEach(lines -> lines.add("could not attach: no answer in " + ATTACH_LIMIT.toSeconds() + " s"));
        }
    }

    /** Signals the processes to dump their stacks, one at a time, since the dumps share a pipe. */
    private void signal(Map<Member, List<String>> stacks) throws IOException {
        // Dumping kills a Python process. The others must not react to that before their own dumps.
        String pythons = stacks.keySet().stream()
                .filter(member -> PYTHON.matcher(member.name()).matches())
                .map(member -> " " + member.pid())
                .collect(Collectors.joining());
        if (!pythons.isEmpty()) {
            shell.query("kill -STOP" + pythons, SIGNAL_LIMIT, line -> {});
        }
        long deadline = System.nanoTime() + SIGNAL_LIMIT.toNanos();
        for (Map.Entry<Member, List<String>> each : stacks.entrySet()) {
            Optional<String> script =
                    signalScript(each.getKey(), each.getValue().isEmpty());
            if (script.isPresent() && deadline - System.nanoTime() > 0) {
                shell.query("pid=" + each.getKey().pid() + "\n" + script.get(), SIGNAL_LIMIT, line -> {});
                LockSupport.parkNanos(TIME_TO_PRINT.toNanos());
                each.getValue().addAll(0, printed.get());
            }
        }
    }

    private static Optional<String> signalScript(Member member, boolean lacksStack) {
        if (PYTHON.matcher(member.name()).matches()) {
            return Optional.of("""
                    prlimit --pid "$pid" --core=0
                    kill -ABRT "$pid"; kill -CONT "$pid"
                    for _ in {1..25}; do [[ $(ps -o stat= -p "$pid") == [RSDT]* ]] || break; sleep 0.02; done
                    """);
        } else if (member.name().equals("julia")) {
            return Optional.of("if [[ $OSTYPE == linux* ]]; then kill -USR1 $pid; else kill -INFO $pid; fi; sleep 1");
        }
        return Optional.of("kill -QUIT $pid; sleep 0.5")
                .filter(quit -> member.name().equals("java") && lacksStack);
    }
}
